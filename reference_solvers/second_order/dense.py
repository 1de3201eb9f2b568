"""Solve with a dense symmetric matrix, with the same outcome on every backend."""

from typing import Any

import numpy as np
import scipy.linalg

from stepbench.core.points import Array

# Up to this order SciPy's LAPACK starts no threads, which would fight NumPy's over the cores.
_UNTHREADED = 64


def solve_if_definite(matrix: Array, right: Array, xp: Any, noise: float = 0.0) -> Array | None:
    """The solution, or None unless the matrix is positive definite beyond rounding."""
    try:
        factor = xp.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:  # CuPy returns NaN instead, which fails the next test
        return None
    rounding = max(noise, _rounding(matrix, xp)) * xp.linalg.diagonal(matrix)
    if not xp.all(xp.linalg.diagonal(factor) ** 2 > rounding):
        return None
    if xp is np:
        return scipy.linalg.cho_solve((factor.T, False), right, check_finite=False)
    return xp.linalg.solve(matrix, right)  # the array API has no triangular solve


def solve_symmetric(matrix: Array, right: Array, xp: Any, noise: float = 0.0) -> Array:
    """The solution; for a matrix that is singular but for relative `noise`, the shortest one."""
    if (solution := solve_if_definite(matrix, right, xp, noise)) is not None:
        return solution
    values, vectors = xp.linalg.eigh(matrix)
    kept = abs(values) > max(noise, _rounding(matrix, xp)) * xp.max(abs(values))
    return vectors @ ((right @ vectors) / xp.where(kept, values, xp.full_like(values, xp.inf)))


def invert_lower(lower: Array) -> Array:
    """The inverse of a lower triangular host matrix."""
    if len(lower) <= _UNTHREADED:
        return scipy.linalg.get_lapack_funcs("trtri", [lower])(lower.T)[0].T
    half, inverse = len(lower) // 2, np.zeros_like(lower)
    first, second = invert_lower(lower[:half, :half]), invert_lower(lower[half:, half:])
    inverse[:half, :half], inverse[half:, half:] = first, second
    inverse[half:, :half] = -second @ (lower[half:, :half] @ first)
    return inverse


def _rounding(matrix: Array, xp: Any) -> float:
    return float(matrix.shape[0] * xp.finfo(matrix.dtype).eps)
