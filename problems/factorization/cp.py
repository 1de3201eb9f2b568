"""Nonnegative CP decomposition of a tensor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import scipy.sparse

from stepbench.core.errors import InputError
from stepbench.core.points import Array, Blocks
from stepbench.kernels.matrices import squared_residual
from stepbench.options import Count
from stepbench.problems.factorization.contractions import Contractor, best_split, khatri_rao
from stepbench.problems.factorization.multilinear import Multilinear
from stepbench.problems.factorization.quadratic import NonnegativeQuadratic
from stepbench.problems.inputs import check_finite, check_size, dense_copy


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CP(Multilinear):
    """Minimize |X - sum_j U_1[:, j] o ... o U_m[:, j]|^2 / 2 over U_i >= 0 (size x rank)."""

    model: ClassVar[str] = "cp"

    def details(self) -> dict[str, Any]:
        return {"shape": self.data.shape}

    @cached_property
    def _contractor(self) -> Contractor:
        return Contractor(self.data, self.backend.xp)

    def block(self, x: Blocks, index: int) -> NonnegativeQuadratic:
        mode = range(len(x))[index]
        gram: Any = math.prod(factor.T @ factor for other, factor in enumerate(x) if other != mode)
        return NonnegativeQuadratic(gram, self._contractor.cross(x, mode), self.backend)

    def _factors(self, x: Sequence[Array]) -> Blocks:
        return Blocks(x)

    def _squared_residual(self, x: Blocks) -> float:
        xp, split = self.backend.xp, best_split(self.data.shape)
        left, right = khatri_rao(x[:split], xp).T, khatri_rao(x[split:], xp)
        return squared_residual(xp.reshape(self.data, (left.shape[0], -1)), left, right, xp)


def cp(data: Any, rank: Count) -> CP:
    """Nonnegative CP decomposition of your own array, of order 2 or more.

    Minimize |X - sum_j U_1[:, j] o ... o U_m[:, j]|^2 / 2 over factors U_i >= 0 (size x rank).
    """
    if scipy.sparse.issparse(data):
        raise InputError("data must be a dense array; for a sparse matrix, use nmf")
    tensor = dense_copy(data, "data")
    if tensor.ndim < 2 or 0 in tensor.shape:
        raise InputError(f"data must have two or more modes, none empty, not shape {tensor.shape}")
    check_finite(tensor, "data", labelled=data)
    check_rank(tensor.shape, rank)
    return CP.fitting(tensor, rank)


def check_rank(shape: tuple[int, ...], rank: int) -> None:
    """Refuse a rank that no tensor of this shape needs, or that memory cannot hold."""
    if rank > (fibres := math.prod(shape) // max(shape)):
        size = " x ".join(map(str, shape))
        raise InputError(f"rank={rank} exceeds {fibres}, the most that a {size} tensor can have")
    split = best_split(shape)
    longest = max(math.prod(shape[:split]), math.prod(shape[split:]))
    check_size(f"a product of factors of rank={rank}", longest, rank)
