"""Products of a data matrix with thin factors: where block methods spend their time."""

import numpy as np
import scipy.sparse

from stepbench.points import Array

# Below this share of nonzeros, the sparse products repay a sparse copy within a few iterations.
_MOSTLY_ZEROS = 0.3
_WORTH_COMPRESSING = 50_000
_SAMPLED_ROWS = 64


class Multiplier:
    """Multiplies one matrix X by many thin factors. Building it is a solver's set-up."""

    def __init__(self, matrix: Array) -> None:
        self._matrix = matrix
        self._compiled = None
        if scipy.sparse.issparse(matrix) or is_mostly_zeros(matrix):
            from stepbench.sparse_products import CompressedRows

            self._compiled = CompressedRows(matrix)

    def times(self, factor: Array) -> Array:
        """X @ factor."""
        if self._compiled:
            return self._compiled.times(factor)
        return _thin_product(self._matrix, factor)

    def transposed_times(self, factor: Array) -> Array:
        """X.T @ factor."""
        if self._compiled:
            return self._compiled.transposed_times(factor)
        return _thin_product(self._matrix.T, factor)


def _thin_product(matrix: Array, factor: Array) -> Array:
    if hasattr(matrix, "tocsr"):
        return matrix @ factor
    # BLAS is faster with the thin operand first, and the sweep wants column-major results.
    return (factor.T @ matrix.T).T


def is_mostly_zeros(matrix: Array) -> bool:
    """Whether a dense host matrix is better multiplied as a sparse copy."""
    if not isinstance(matrix, np.ndarray) or matrix.size < _WORTH_COMPRESSING:
        return False
    sample = matrix[:: max(1, len(matrix) // _SAMPLED_ROWS)]
    return bool(np.count_nonzero(sample) < _MOSTLY_ZEROS * sample.size)
