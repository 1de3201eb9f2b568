"""Products of a data matrix with thin factors: where block methods spend their time."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse

from stepbench.core.backend import NUMPY, Backend
from stepbench.core.points import Array, DataMatrix, is_sparse

# Below this share of nonzeros, the sparse products repay a sparse copy within a few iterations.
_MOSTLY_ZEROS = 0.3
_WORTH_COMPRESSING = 50_000
_SAMPLED_ROWS = 64
_ENTRIES_PER_ROW_BLOCK = 2**16


class Multiplier:
    """Multiplies one matrix X by many thin factors. Building it is a solver's set-up.

    With `column_major`, the compiled products are so, as the dense ones always are.
    """

    def __init__(
        self, matrix: DataMatrix, *, compiled: bool = True, column_major: bool = False
    ) -> None:
        self.matrix = matrix
        self._compiled: tuple[Callable[[Array], Array], ...] = ()
        if compiled and (scipy.sparse.issparse(matrix) or is_mostly_zeros(matrix)):
            from stepbench.kernels.sparse_products import CompressedRows

            rows = CompressedRows(matrix, column_major)
            self._compiled = (rows.times, rows.transposed_times)

    def times(self, factor: Array) -> Array:
        """X @ factor."""
        if self._compiled:
            return self._compiled[0](factor)
        return _thin_product(self.matrix, factor)

    def transposed_times(self, factor: Array) -> Array:
        """X.T @ factor."""
        if self._compiled:
            return self._compiled[1](factor)
        return _thin_product(self.matrix.T, factor)

    def transposed(self) -> Self:
        """The multiplier of X.T, which shares this one's memory."""
        flipped = copy.copy(self)
        flipped.matrix, flipped._compiled = self.matrix.T, self._compiled[::-1]
        return flipped


def _thin_product(matrix: DataMatrix, factor: Array) -> Array:
    if is_sparse(matrix):
        return matrix @ factor
    # BLAS is faster with the thin operand first, and the sweep wants column-major results.
    return (factor.T @ matrix.T).T


def is_mostly_zeros(matrix: DataMatrix) -> bool:
    """Whether a dense host matrix is better multiplied as a sparse copy."""
    if not isinstance(matrix, np.ndarray) or matrix.size < _WORTH_COMPRESSING:
        return False
    sample = matrix[:: max(1, len(matrix) // _SAMPLED_ROWS)]
    return bool(np.count_nonzero(sample) < _MOSTLY_ZEROS * sample.size)


def squared_norm(data: DataMatrix, xp: Any) -> float:
    """The sum of the squared entries of a dense or sparse array."""
    entries = data.data if is_sparse(data) else xp.reshape(data, (-1,))
    return float(entries @ entries)


def has_cancelled(squared_error: float, terms: float, backend: Backend) -> bool:
    """Whether an error taken from Gram matrices, of the size `terms`, has lost half its digits."""
    return bool(squared_error < backend.epsilon**0.5 * terms)


def squared_residual(data: DataMatrix, left: Array, right: Array, xp: Any) -> float:
    """|data - left @ right|^2, summed in row blocks."""
    rows, columns = data.shape
    height, total = max(1, _ENTRIES_PER_ROW_BLOCK // columns), 0.0
    for first in range(0, rows, height):
        chosen = slice(first, min(first + height, rows))
        part = data[chosen, :]
        residual = left[chosen, :] @ right - (part.toarray() if is_sparse(part) else part)
        total += float(xp.sum(residual * residual))
    return total


def column_norms(factor: Array, backend: Backend = NUMPY) -> Array:
    """On the host, the norm of each column of a matrix on that backend, whatever its magnitude."""
    if backend.name == "numpy":
        norms = np.sqrt(np.einsum("ij,ij->j", factor, factor))
    else:
        norms = np.sqrt(backend.to_host(backend.xp.sum(factor * factor, axis=0)))
    for column in np.flatnonzero((norms < 1e-140) | (norms > 1e140)):  # squares left the range
        norms[column] = np.hypot.reduce(backend.to_host(factor[:, int(column)]), initial=0.0)
    return norms
