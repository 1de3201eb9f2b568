"""The Kullback-Leibler loss, for counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Scalar, is_sparse
from stepbench.kernels.matrices import is_mostly_zeros
from stepbench.problems.factorization.entries import Entries, Factors, ListedEntries
from stepbench.problems.factorization.factor_blocks import EntrywiseBlock, Setting
from stepbench.problems.factorization.losses import Loss


@dataclass(frozen=True, eq=False)
class DivergenceBlock(EntrywiseBlock):
    """The KL loss in U. Its gradient is `push`, which U does not change, less a pull."""

    push: Array
    #: Added to the model, so that a zero of the data over a zero of the model is zero.
    floor: float
    #: The mean of the observed entries, over the share that they have of all.
    level: float

    @property
    def lipschitz(self) -> Scalar:
        raise Unsupported("needs a block's Lipschitz constant, and the KL loss has none")

    @property
    def curvature(self) -> Scalar:
        """The Hessian's norm if data and model were level: the referee's unit of steps."""
        return self._top_eigenvalue() / self.level + self.setting.l2

    def _pull(self, factor: Array) -> Array:
        return self.entries.ratio_cross(self._with(factor), self.setting.mode, self.floor)

    def _loss_gradient(self, factor: Array) -> Array:
        return self.push - self._pull(factor)

    def split(self, block: Array) -> tuple[Array, Array]:
        return self.orient(self._pull(self.orient(block))), self.orient(self.push)


class Divergence(Loss):
    """The sum of X log(X / M) - X + M over the observed entries, for the model M."""

    @cached_property
    def _nonzeros(self) -> Entries:
        """Entries that include all nonzeros. The others only add their M."""
        if is_mostly_zeros(self._data):
            return ListedEntries(self._data, self._backend)
        return self._entries

    @cached_property
    def cross(self) -> Callable[[Factors, int], Array]:
        return self._nonzeros.cross

    @cached_property
    def _sum(self) -> float:
        return float(
            self._data.sum() if is_sparse(self._data) else self._backend.xp.sum(self._data)
        )

    @cached_property
    def _floor(self) -> float:
        """Far below any model that matters, while X over it still has a square."""
        return float(max(self._sum * self._backend.tiny**0.45, self._backend.tiny))

    def _push(self, factors: Factors, mode: int) -> Array:
        """The gradient of the sum of M."""
        if self._mask is not None:
            return self._entries.unweighted_cross(factors, mode)
        xp = self._backend.xp
        sums = math.prod(xp.sum(U, axis=0) for other, U in enumerate(factors) if other != mode)
        return xp.broadcast_to(sums, factors[mode].shape)

    def _mass(self, factors: Factors) -> float:
        return float(self._backend.xp.sum(factors[0] * self._push(factors, 0)))

    def block(self, factors: Factors, setting: Setting) -> DivergenceBlock:
        push = self._push(factors, setting.mode)
        level = self._sum * math.prod(self._data.shape) / self.observed**2
        own = self._own(factors)
        return DivergenceBlock(setting, own, self._nonzeros, push, self._floor, level)

    def lipschitz(self, factors: Factors) -> float:
        """A row's Hessian adds up X / M^2 times k k', for the products k of the others' rows."""
        xp, floor, blocks = self._backend.xp, self._floor, 0.0
        for mode in range(len(factors)):
            rows = self._nonzeros.weighted_cross(factors, mode, lambda X, M: X / (M + floor) ** 2)
            tops = math.prod(xp.max(U, axis=0) for at, U in enumerate(factors) if at != mode)
            blocks += float(xp.max(rows @ tops))
        excess = self._nonzeros.total(factors, lambda X, M: (X / (M + floor) - 1) ** 2 - 1)
        return blocks + self._coupling(factors, math.sqrt(max(self.observed + excess, 0.0)))

    def value(self, factors: Factors) -> float:
        def term(values: Array, model: Array) -> Array:
            return divergence(values, model, self._backend)

        if not isinstance(self._nonzeros, ListedEntries):
            return self._nonzeros.total(factors, term)
        listed = self._nonzeros.total(factors, lambda values, model: term(values, model) - model)
        return max(listed + self._mass(factors), 0.0)

    def best_scale(self, factors: Factors) -> float:
        return self._sum / self._mass(factors)

    def curvature(self, block: Any) -> float:
        return float(block.curvature)


@np.errstate(divide="ignore", invalid="ignore")
def divergence(values: Array, model: Array, backend: Backend) -> Array:
    """X log(X / M) - X + M: M where X = 0, and infinite where X > 0 = M."""
    xp = backend.xp
    # Below this, X log(X / M) is lost in the rounding of M, and M / X could overflow.
    counts = values > backend.epsilon**2 * abs(model)
    ratio = xp.maximum(model, 0.0) / xp.where(counts, values, 1.0)
    return xp.where(counts, values * (ratio - 1 - xp.log(ratio)), model)
