"""Least squares with an exact solution, on the host, by the cheapest of three methods."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.linalg import blas, get_blas_funcs, get_lapack_funcs

from stepbench.core.points import Array
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.automatic.passes import (
    seconds_of_pass,
    seconds_to_factor,
    there_and_back,
)
from stepbench.reference_solvers.automatic.row_basis import RowBasis, cheap_count

#: After each step, the point and its residual b - A x.
Steps: TypeAlias = Iterator[tuple[Array, Array]]

# Bounds on a basis's last pivot: over its middle one, and twice over its first.
_STEEP, _FLAT, _FIT_FOR_FLOAT32 = 0.02, 0.1, 1e-4
# Shares of the first squared residual: what costs are forecast for, and where the work ends.
_AIM, _SOLVED = 1e-11, 1e-18
# Below this price in passes, a factor in float32 saves less than its refinement costs.
_DEAR = 20
_MOST_REFINEMENTS = 30
# |A| is 1, so a direction that it shrinks by this factor is left to Newton's method.
_NULL = 1e-9
_NO_LABELS = np.zeros(0)


def solve_system(problem: Any, x: Array, rng: Generator) -> Points:
    """Solve a sample of the equations, which at low rank solves all; then CG, or else Cholesky.

    CG keeps the sample's equations solved, which takes the largest singular values out of its
    way. It goes on while it promises to cost less than the normal equations of the shorter side.
    Those are factored in float32 first, unless the sample shows bad conditioning.

    References
    ----------
    Lok and Rebrova, "A Subspace Constrained Randomized Kaczmarz Method for Structure or External
    Knowledge Exploitation", Linear Algebra Appl. 698, 2024.
    """
    A, b = np.ascontiguousarray(problem.data), problem.response
    best, order = _Best(x, b - A @ x if x.any() else b), rng.permutation(len(A))
    price = seconds_to_factor(*sorted(A.shape)) / seconds_of_pass(*A.shape)
    count, spread = cheap_count(len(A)), 0.0
    while 2 * count <= min(A.shape) and not best.is_solved:
        basis, count = RowBasis(A, order[:count]), 2 * count
        if not basis.rank or (not basis.has_spare_rows and basis.fall(basis.rank // 2) < _STEEP):
            continue
        spread, count = basis.fall(0), 2 * count
        x = best.x + basis.shortest(best.residual[basis.chosen])
        is_flat = spread > _FLAT and not basis.has_spare_rows
        steps = _conjugate_gradients(A, x, b - A @ x, None if is_flat else basis)
        yield from best.follow(steps, price if is_flat else price / 2, 2)
    if not best.is_solved and spread > _FIT_FOR_FLOAT32 and price > _DEAR:
        yield from best.follow(_refinements(A, best.x, best.residual, np.float32), price / 2, 1)
    if not best.is_solved:
        yield from best.follow(_refinements(A, best.x, best.residual, np.float64), math.inf, 1)


class _Best:
    """The point with the least residual so far."""

    def __init__(self, x: Array, residual: Array) -> None:
        self.x, self.residual = x, residual
        self._first = self._least = float(residual @ residual)

    @property
    def is_solved(self) -> bool:
        return self._least <= _AIM * self._first

    def follow(self, steps: Steps, allowance: float, stride: int) -> Points:
        """Yield each better point, unless the aim is more than `allowance` passes away."""
        before = math.inf
        for n, (x, residual) in enumerate(steps):
            if (now := float(residual @ residual)) < self._least:
                self.x, self.residual, self._least = x, residual, now
                yield x
            if n % stride:
                continue
            if not _SOLVED * self._first < now < (before / 2 if self.is_solved else before):
                return
            if stride * math.log(now / self._first / _AIM) > allowance * math.log(before / now):
                return
            before = now


def _conjugate_gradients(A: Array, x: Array, residual: Array, basis: RowBasis | None) -> Steps:
    """CG on the normal equations, beside the basis or else in float32. The start is a step too."""
    yield x, residual
    A = A if basis else A.astype(np.float32)
    descent, image = (residual.astype(A.dtype) @ A).astype(float), np.empty(len(A))
    direction, previous = 0 * x, math.inf
    while True:
        descent = basis.beside(descent) if basis else descent
        squared = blas.ddot(descent, descent)
        direction, previous = descent + squared / previous * direction, squared
        half_curvature, change = there_and_back(A, direction.astype(A.dtype), _NO_LABELS, image)
        if not (half_curvature > _NULL**2 * blas.ddot(direction, direction) and squared > 0):
            return
        step = blas.ddot(residual, image) / (2 * half_curvature)
        x, residual = x + step * direction, residual - step * image
        descent = blas.daxpy(change, descent, a=-step)
        yield x, residual


def _refinements(A: Array, x: Array, residual: Array, dtype: Any) -> Steps:
    """Conjugate residuals, with the Cholesky factor of the shorter side's Gram matrix."""
    is_wide, rounded = len(A) < A.shape[1], A.astype(dtype, copy=False)
    gram = get_blas_funcs("syrk", [rounded])(1.0, rounded.T, trans=is_wide, lower=1)
    # Just enough of a ridge to cover its rounding, whatever its rank.
    diagonal = np.einsum("ii->i", gram)
    diagonal += np.finfo(dtype).eps * math.sqrt(len(gram)) * (diagonal + diagonal.mean())
    lower, failed = get_lapack_funcs("potrf", [gram])(gram, lower=1, clean=0, overwrite_a=1)
    solve = get_blas_funcs("trsv", [lower])
    earlier: list[tuple[Array, Array]] = []
    while not failed and len(earlier) < _MOST_REFINEMENTS:
        half = solve(lower, residual if is_wide else residual @ A, lower=1)
        solution = solve(lower, half, lower=1, trans=1).astype(float)
        image = A @ (direction := solution @ A if is_wide else solution)
        for old_direction, old_image in earlier:
            overlap = old_image @ image
            direction, image = direction - overlap * old_direction, image - overlap * old_image
        if not _NULL * blas.dnrm2(direction) < (length := blas.dnrm2(image)) < math.inf:
            return
        earlier.append((direction := direction / length, image := image / length))
        step = residual @ image
        x, residual = x + step * direction, residual - step * image
        yield x, residual
