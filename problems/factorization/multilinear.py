"""What NMF and CP share: a sum of nonnegative rank-one terms, fitted by least squares."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from stepbench.core.errors import InputError
from stepbench.core.points import Array, Blocks, DataMatrix, map_point
from stepbench.kernels.balance import revived_norms
from stepbench.kernels.eigenvalue import largest_eigenvalue
from stepbench.kernels.matrices import column_norms, has_cancelled, squared_norm
from stepbench.problems.blocks import BlockProblem
from stepbench.problems.factorization.quadratic import NonnegativeQuadratic
from stepbench.problems.inputs import check_size, stored_entries
from stepbench.protocols.operations import FREE, Operations


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Multilinear(BlockProblem):
    """Half the squared error of a nonnegative rank-`rank` model of `data`."""

    model: ClassVar[str]
    data: DataMatrix
    rank: int
    nonnegative_data: bool
    nonzeros: int

    operations: ClassVar[Operations] = dict.fromkeys(["model", "rank"], FREE)

    @classmethod
    def fitting(cls, data: DataMatrix, rank: int) -> Self:
        """The problem on data that `stepbench.problems.inputs` has checked and copied."""
        check_size("a factor", max(data.shape), rank)
        entries = stored_entries(data)
        if not entries.max(initial=0) > 0:
            raise InputError("data has no positive entry, so zero factors are already the best fit")
        nonnegative, nonzeros = bool(entries.min() >= 0), int(np.count_nonzero(entries))
        return cls(data=data, rank=rank, nonnegative_data=nonnegative, nonzeros=nonzeros)

    @abstractmethod
    def block(self, x: Blocks, index: int) -> NonnegativeQuadratic:
        """The quadratic in block `index`, with the others held at x."""

    @abstractmethod
    def _factors(self, x: Sequence[Array]) -> Blocks:
        """Turn a point into its size x rank factors, or those back into a point."""

    @abstractmethod
    def _squared_residual(self, x: Blocks) -> float:
        """The squared error, summed in row blocks."""

    @cached_property
    def _squared_norm(self) -> float:
        return squared_norm(self.data, self.backend.xp)

    @property
    def trivial_objective(self) -> float:
        return self._squared_norm / 2

    def start(self, rng: Generator) -> Blocks:
        """Uniform factors, balanced, times the scalar that fits the data best."""
        x = self._uniform(rng)
        units, shared = self._directions(x)
        balanced = self._factors([unit * shared for unit in units])
        return Blocks(map(np.ascontiguousarray, balanced * self._best_scale(x)))

    def _uniform(self, rng: Generator) -> Blocks:
        return self._factors([rng.random((size, self.rank)) for size in self.data.shape])

    def _best_scale(self, x: Blocks) -> float:
        """The number by which to multiply every factor."""
        block = self.block(x, 0)
        overlap = np.sum(x[0] * block.cross)
        model = np.sum(block.gram * (x[0].T @ x[0]))
        # Data that is negative on the whole would get the zero point, which is stationary.
        scale = overlap / model if overlap > 0 else math.sqrt(self._squared_norm / model)
        return float(scale ** (1 / len(x)))

    def objective(self, x: Blocks) -> float:
        return self._objective(x, self.block(x, len(x) - 1))

    def _objective(self, x: Blocks, last: NonnegativeQuadratic) -> float:
        value = self.trivial_objective + float(last.value(x[-1]))
        if has_cancelled(value, self.trivial_objective, self.backend):
            return self._squared_residual(x) / 2
        return value

    def project(self, x: Blocks) -> Blocks:
        return map_point(lambda block: self.backend.xp.maximum(block, 0.0), tuple(x))

    def lipschitz(self, x: Blocks) -> float:
        """A bound on the joint Hessian's norm at x, and at least its size at a balanced fit.

        No global constant exists, and the bound at a tiny start would not last.
        """
        xp, order = self.backend.xp, len(x)
        grams = [factor.T @ factor for factor in self._factors(x)]
        others: list[Any] = [
            math.prod(grams[:index] + grams[index + 1 :]) for index in range(order)
        ]
        blocks = sum(float(largest_eigenvalue(gram, self.backend)) for gram in others)
        largest = max(float(xp.sum(xp.linalg.diagonal(gram))) for gram in grams)
        residual = math.sqrt(2 * self.objective(x)) * (order - 1) * largest ** (order / 2 - 1)
        return float(max(blocks + residual, order * self._squared_norm ** (1 - 1 / order)))

    def measure(self, x: Blocks) -> dict[str, float]:
        """Judged on balanced factors, so that no rescaling (cW, H/c) changes the verdict."""
        outside = max(_negative_share(factor) for factor in self._factors(x))
        units, shared = self._directions(x)
        own, others = revived_norms(shared, len(x), self._squared_norm**0.5 / self.rank)
        x, around = (self._factors([unit * norms for unit in units]) for norms in (own, others))
        blocks = [self.block(around, index) for index in range(len(x))]
        # L (U - max(0, U - g/L)) = min(L U, g), which needs no division and loses no digits.
        mappings = [
            np.linalg.norm(np.minimum(block.lipschitz * factor, block.gradient(factor)))
            for block, factor in zip(blocks, x, strict=True)
        ]
        objective = self._objective(around.replace(-1, x[-1]), blocks[-1])
        return {
            "objective": objective,
            "stationarity": math.hypot(*mappings),
            "infeasibility": outside,
            "relative_error": math.sqrt(objective / self.trivial_objective),
        }

    def _directions(self, x: Blocks) -> tuple[list[Array], Array]:
        """The factors with unit columns, and each component's norm, shared equally among them."""
        factors = self._factors(x)
        norms = [column_norms(factor) for factor in factors]
        shared: Any = math.prod(norm ** (1 / len(factors)) for norm in norms)
        units = [factor / np.where(n > 0, n, 1) for factor, n in zip(factors, norms, strict=True)]
        return units, shared


def _negative_share(factor: Array) -> float:
    """The largest share of a column's norm that is negative."""
    if factor.min() >= 0:
        return 0.0
    norms = column_norms(factor)
    return float(np.max(column_norms(np.minimum(factor, 0)) / np.where(norms > 0, norms, 1)))
