"""One factor of a factorization, for the losses that `NonnegativeQuadratic` does not cover."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Scalar
from stepbench.kernels.eigenvalue import largest_eigenvalue
from stepbench.kernels.projections import soft_threshold
from stepbench.problems.factorization.entries import Entries, Factors
from stepbench.problems.inputs import MOST_ENTRIES
from stepbench.protocols.blocks import Bounds
from stepbench.protocols.operations import BLOCK_WORK, Operations, counted


class Setting(NamedTuple):
    """What a block is, apart from its loss."""

    backend: Backend
    mode: int
    #: Whether the point holds U' instead of U.
    transposed: bool
    nonnegative: bool
    l1: float
    l2: float

    def with_ridge(self, gram: Array) -> Array:
        if not self.l2:
            return gram
        eye = self.backend.xp.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
        return gram + self.l2 * eye


def gram_of(factors: Factors, without: int | None = None) -> Array:
    """The Gram matrix of the components, over all modes but that one."""
    grams = (U.T @ U for mode, U in enumerate(factors) if mode != without)
    return math.prod(grams, start=next(grams))  # a product with 1 would be one more launch


@dataclass(frozen=True, eq=False)
class FactorBlock:
    """A factor U (size x rank), with its penalties and its constraint. `prox` takes `l1`."""

    setting: Setting

    @property
    def bounds(self) -> Bounds:
        return (0.0 if self.setting.nonnegative else None, None)

    def orient(self, block: Array) -> Array:
        return block.T if self.setting.transposed else block

    def project(self, block: Array) -> Array:
        return self.setting.backend.xp.maximum(block, 0.0) if self.setting.nonnegative else block

    def prox(self, block: Array, step: Scalar) -> Array:
        xp, l1 = self.setting.backend.xp, self.setting.l1
        return self.project(soft_threshold(xp, block, step * l1) if l1 else block)

    def _l1_term(self, factor: Array) -> Scalar:
        return self.setting.l1 * self.setting.backend.xp.sum(abs(factor)) if self.setting.l1 else 0


@dataclass(frozen=True, eq=False)
class SignedQuadratic(FactorBlock):
    """tr(U G U')/2 - tr(U' M) over all U. `gram` includes `l2`."""

    gram: Array
    cross: Array

    @cached_property
    def lipschitz(self) -> Scalar:
        return largest_eigenvalue(self.gram, self.setting.backend)

    def gradient(self, block: Array) -> Array:
        return self.orient(self.orient(block) @ self.gram - self.cross)

    def value(self, block: Array) -> Scalar:
        xp, factor = self.setting.backend.xp, self.orient(block)
        return xp.sum(factor * (factor @ self.gram / 2 - self.cross)) + self._l1_term(factor)


@dataclass(frozen=True, eq=False)
class EntrywiseBlock(FactorBlock, ABC):
    """A block whose gradient takes a pass over the entries."""

    factors: Factors
    entries: Entries
    operations: ClassVar[Operations] = {"split": counted(block_gradients=1)}

    @abstractmethod
    def split(self, block: Array) -> tuple[Array, Array]:
        """Two terms in the block's shape: the loss's gradient is the second less the first."""

    @abstractmethod
    def _loss_gradient(self, factor: Array) -> Array: ...

    def gradient(self, block: Array) -> Array:
        gradient, l2 = self.orient(self._loss_gradient(self.orient(block))), self.setting.l2
        return gradient + l2 * block if l2 else gradient

    def _with(self, factor: Array) -> Factors:
        return [factor if mode == self.setting.mode else U for mode, U in enumerate(self.factors)]

    def _top_eigenvalue(self) -> Scalar:
        return largest_eigenvalue(gram_of(self.factors, self.setting.mode), self.setting.backend)


@dataclass(frozen=True, eq=False)
class MaskedQuadratic(EntrywiseBlock):
    """The sum over the rows of u_i G_i u_i'/2 - u_i m_i', from the entries that each observes."""

    operations: ClassVar[Operations] = {"grams": BLOCK_WORK}

    @cached_property
    def cross(self) -> Array:
        return self.entries.cross(self.factors, self.setting.mode)

    @cached_property
    def grams(self) -> Array:
        """The G_i, as size x rank x rank. They include `l2`."""
        backend, rank = self.setting.backend, self.factors[0].shape[1]
        if sum(U.shape[0] for U in self.factors) * rank**2 > MOST_ENTRIES / 4:
            raise Unsupported(f"needs a Gram matrix for each row, too many at rank={rank}")
        xp, (first, second, place) = backend.xp, map(backend.asarray, _triangle(rank))
        products = [xp.take(U, first, axis=1) * xp.take(U, second, axis=1) for U in self.factors]
        packed = self.entries.unweighted_cross(products, self.setting.mode)
        full = xp.reshape(xp.take(packed, place, axis=1), (-1, rank, rank))
        return self.setting.with_ridge(full)

    @cached_property
    def lipschitz(self) -> Scalar:
        """No G_i exceeds the Gram matrix of all entries, or its own trace."""
        backend, xp = self.setting.backend, self.setting.backend.xp
        diagonals = self.entries.unweighted_cross([U * U for U in self.factors], self.setting.mode)
        largest_trace = xp.maximum(xp.max(xp.sum(diagonals, axis=1)), backend.tiny)
        return xp.minimum(self._top_eigenvalue(), largest_trace) + self.setting.l2

    def _loss_gradient(self, factor: Array) -> Array:
        return self.entries.weighted_cross(self._with(factor), self.setting.mode, residual)

    def split(self, block: Array) -> tuple[Array, Array]:
        factors, mode = self._with(self.orient(block)), self.setting.mode
        push = self.entries.weighted_cross(factors, mode, lambda _, model: model)
        return self.orient(self.cross), self.orient(push)

    def value(self, block: Array) -> Scalar:
        xp, factor = self.setting.backend.xp, self.orient(block)
        image = (self.grams @ factor[:, :, None])[:, :, 0]
        return xp.sum(factor * (image / 2 - self.cross)) + self._l1_term(factor)


@cache
def _triangle(rank: int) -> tuple[Array, Array, Array]:
    """The rows and columns of an upper triangle, and the place in it of each entry of a square."""
    pairs, place = np.triu_indices(rank), np.empty((rank, rank), int)
    place[pairs] = place.T[pairs] = range(len(pairs[0]))
    return *pairs, place.ravel()


def residual(values: Array, model: Array) -> Array:
    model -= values
    return model
