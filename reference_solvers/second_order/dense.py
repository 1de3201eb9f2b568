"""Solve with a dense symmetric matrix, with the same outcome on every backend."""

import sys
from typing import Any

import numpy as np
import scipy.linalg

from stepbench.points import Array


def solve_if_definite(matrix: Array, right: Array, xp: Any) -> Array | None:
    """The solution, or None unless the matrix is positive definite beyond rounding."""
    try:
        factor = xp.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:  # CuPy returns NaN instead, which fails the next test
        return None
    rounding = matrix.shape[0] * sys.float_info.epsilon * xp.linalg.diagonal(matrix)
    if not xp.all(xp.linalg.diagonal(factor) ** 2 > rounding):
        return None
    if xp is np:
        return scipy.linalg.cho_solve((factor.T, False), right, check_finite=False)
    return xp.linalg.solve(matrix, right)  # the array API has no triangular solve


def solve_symmetric(matrix: Array, right: Array, xp: Any) -> Array:
    """The solution; for a singular matrix, the shortest one in the least-squares sense."""
    if (solution := solve_if_definite(matrix, right, xp)) is not None:
        return solution
    values, vectors = xp.linalg.eigh(matrix)
    kept = abs(values) > matrix.shape[0] * sys.float_info.epsilon * xp.max(abs(values))
    return vectors @ ((right @ vectors) / xp.where(kept, values, xp.full_like(values, xp.inf)))
