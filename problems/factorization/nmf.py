"""Nonnegative matrix factorization."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from stepbench.core.errors import InputError
from stepbench.core.points import Array, Blocks
from stepbench.kernels.matrices import Multiplier, squared_residual
from stepbench.options import Count
from stepbench.problems.factorization.multilinear import Multilinear
from stepbench.problems.factorization.quadratic import NonnegativeQuadratic
from stepbench.problems.inputs import as_matrix
from stepbench.protocols.problem import BlockLabels


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NMF(Multilinear):
    """Minimize |X - W H|^2 / 2 over W >= 0 (samples x rank) and H >= 0 (rank x features)."""

    model: ClassVar[str] = "nmf"
    target: float = 1e-2
    image_shape: tuple[int, int] | None = None

    def details(self) -> dict[str, Any]:
        atoms = {"image_shape": self.image_shape, "atoms_block": 1} if self.image_shape else {}
        return {"shape": self.data.shape, **atoms}

    def block_labels(self) -> list[BlockLabels]:
        return [BlockLabels("W", self.names.samples), BlockLabels("H", None, self.names.features)]

    @cached_property
    def _multiplier(self) -> Multiplier:
        return Multiplier(self.data, compiled=self.is_solvers_copy)

    def block(self, x: Blocks, index: int) -> NonnegativeQuadratic:
        (W, H), backend = x, self.backend
        if range(2)[index] == 0:
            return NonnegativeQuadratic(H @ H.T, self._multiplier.times(H.T), backend)
        return NonnegativeQuadratic(W.T @ W, self._multiplier.transposed_times(W), backend, True)

    def _factors(self, x: Sequence[Array]) -> Blocks:
        return Blocks([x[0], x[1].T])

    def _squared_residual(self, x: Blocks) -> float:
        return squared_residual(self.data, x[0], x[1], self.backend.xp)


def nmf(data: Any, rank: Count) -> NMF:
    """NMF of your own array, DataFrame or sparse matrix, with a row per sample.

    Minimize |X - W H|^2 / 2 over W >= 0 (samples x rank) and H >= 0 (rank x features).
    """
    matrix = as_matrix(data)
    if rank > min(matrix.shape):
        rows, columns = matrix.shape
        raise InputError(f"rank={rank} exceeds the smaller side of the {rows} x {columns} data")
    return NMF.fitting(matrix, rank)
