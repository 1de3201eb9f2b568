"""How far a sum of rank-one terms is from the observed entries. No loss includes a penalty."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from stepbench.core.backend import NUMPY, Backend
from stepbench.core.points import Array, DataMatrix, is_sparse
from stepbench.kernels.eigenvalue import largest_eigenvalue
from stepbench.kernels.matrices import (
    Multiplier,
    has_cancelled,
    squared_norm,
    squared_residual,
)
from stepbench.problems.factorization.entries import Entries, Factors, entries_of
from stepbench.problems.factorization.factor_blocks import (
    MaskedQuadratic,
    Setting,
    SignedQuadratic,
    gram_of,
    residual,
)
from stepbench.problems.factorization.penalty import PenalizedQuadratic
from stepbench.problems.factorization.quadratic import NonnegativeQuadratic


class Loss(ABC):
    """Data and mask are both dense, or both sparse with the same stored entries.

    Only with `compiled` does it build kernels for a product that a library can do.
    """

    def __init__(
        self, data: DataMatrix, mask: DataMatrix | None, backend: Backend, compiled: bool
    ) -> None:
        self._data, self._mask, self._backend, self._compiled = data, mask, backend, compiled

    @cached_property
    def _entries(self) -> Entries:
        return entries_of(self._data, self._mask, self._backend)

    @cached_property
    def observed(self) -> int:
        if (mask := self._mask) is None:
            return math.prod(self._data.shape)
        return int(mask.nnz if is_sparse(mask) else self._backend.xp.count_nonzero(mask))

    @cached_property
    def squared_norm(self) -> float:
        return squared_norm(self._data, self._backend.xp)

    @cached_property
    def cross(self) -> Callable[[Factors, int], Array]:
        """The data's unfolding in a mode, times the Khatri-Rao product of the other factors."""
        if self._data.ndim > 2:
            return self._entries.cross
        matrix = Multiplier(self._data, compiled=self._compiled, column_major=True)
        products = matrix.times, matrix.transposed_times
        return lambda factors, mode: products[mode](factors[1 - mode])

    @abstractmethod
    def value(self, factors: Factors) -> float: ...

    def value_beside(self, factors: Factors, last: Any) -> float:
        """`value`, for one who holds the last factor's unpenalized block, to spare a product."""
        return self.value(factors)

    @abstractmethod
    def block(self, factors: Factors, setting: Setting) -> Any:
        """The problem in one factor."""

    @abstractmethod
    def best_scale(self, factors: Factors) -> float:
        """The positive multiple of the model that fits best."""

    def curvature(self, block: Any) -> float:
        """The L with which the referee takes a step in that block."""
        return float(block.lipschitz)

    def lipschitz(self, factors: Factors) -> float:
        """At least its size at a balanced fit, since the bound at a tiny start would not last."""
        order = len(factors)
        grams = (gram_of(factors, mode) for mode in range(order))
        blocks = sum(float(largest_eigenvalue(gram, self._backend)) for gram in grams)
        bound = blocks + self._coupling(factors, math.sqrt(2 * self.value(factors)))
        return float(max(bound, order * self.squared_norm ** (1 - 1 / order)))

    def _coupling(self, factors: Factors, slope: float) -> float:
        """What the model's own curvature adds, if the loss's gradient in it has that norm."""
        xp, order = self._backend.xp, len(factors)
        largest = max(float(xp.sum(xp.linalg.diagonal(U.T @ U))) for U in factors)
        return float(slope * (order - 1) * largest ** (order / 2 - 1))

    def _own(self, factors: Factors) -> Factors:
        """A block that computes on demand must not see a solver's later writes."""
        return [self._backend.xp.asarray(factor, copy=True) for factor in factors]

    def _scale_from(self, overlap: float, model: float) -> float:
        # Data that is negative on the whole would get the zero point, which is stationary.
        return overlap / model if overlap > 0 else math.sqrt(self.squared_norm / model)


class Squares(Loss):
    """Half the squared error of all entries."""

    def block(self, factors: Factors, setting: Setting) -> Any:
        cross = self.cross(factors, setting.mode)
        gram = gram_of(factors, setting.mode)
        if not setting.nonnegative:
            return SignedQuadratic(setting, setting.with_ridge(gram), cross)
        if setting.l1 or setting.l2:
            return PenalizedQuadratic.of(gram, cross, setting)
        return NonnegativeQuadratic(gram, cross, self._backend, setting.transposed)

    def value(self, factors: Factors) -> float:
        return self._value(factors, self.cross(factors, len(factors) - 1))

    def value_beside(self, factors: Factors, last: Any) -> float:
        return self._value(factors, last.cross)

    def curvature(self, block: Any) -> float:
        """The host has to wait for it anyway, and is quicker with so small a matrix."""
        return float(largest_eigenvalue(self._backend.to_host(block.gram), NUMPY))

    def _value(self, factors: Factors, cross: Array) -> float:
        xp, whole = self._backend.xp, self.squared_norm / 2
        model = xp.sum(gram_of(factors))
        value = whole + float(model / 2 - xp.sum(factors[-1] * cross))
        if not has_cancelled(value, whole, self._backend):
            return value
        if self._data.ndim == 2:
            return squared_residual(self._data, factors[0], factors[1].T, xp) / 2
        error = self._entries.total(factors, squared_error)
        if is_sparse(self._data):  # its zeros are too many to visit
            error += max(float(model) - self._entries.total(factors, _squared_model), 0.0)
        return error / 2

    def best_scale(self, factors: Factors) -> float:
        overlap = np.sum(factors[0] * self.cross(factors, 0))
        model = np.sum(gram_of(factors, 0) * (factors[0].T @ factors[0]))
        return self._scale_from(overlap, model)


class MaskedSquares(Loss):
    """Half the squared error of the observed entries."""

    def block(self, factors: Factors, setting: Setting) -> MaskedQuadratic:
        return MaskedQuadratic(setting, self._own(factors), self._entries)

    def value(self, factors: Factors) -> float:
        return self._entries.total(factors, squared_error) / 2

    def best_scale(self, factors: Factors) -> float:
        overlap = self._entries.total(factors, lambda values, model: values * model)
        return self._scale_from(overlap, self._entries.total(factors, _squared_model))


def squared_error(values: Array, model: Array) -> Array:
    return residual(values, model) ** 2


def _squared_model(_: Array, model: Array) -> Array:
    return model**2
