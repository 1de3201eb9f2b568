"""Matrices of a fixed rank k, kept as (U, s, V) for U diag(s) V'.

A tangent vector U M V' + Up V' + U Vp' is the stack of M, Up and Vp, with U'Up = V'Vp = 0.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.points import Array, Blocks, Point
from stepbench.core.rounding import in_precision
from stepbench.problems.manifolds.base import Manifold, orthonormality_error
from stepbench.protocols.operations import FREE, Operations

# The fast retraction loses digits as the square of a step over the least singular value.
_LONGEST_FAST_STEP = 30.0


def dense(point: Point) -> Array:
    """The matrix that factors, or a `Matrix`, stand for."""
    if len(point) == 1:
        return point[0]
    left, values, right = point
    return (left * values) @ right.T


def _on_matrices(operation: Callable[[Any, Any], Any]) -> Any:
    def method(self: Matrix, other: Any) -> Matrix:
        return Matrix([operation(dense(self), dense(other) if isinstance(other, tuple) else other)])

    return method


class Matrix(Blocks):
    """Three factors or one dense block, with the arithmetic of the matrix that they stand for.

    This is what lets `project(x - step * gradient(x))` run on a point kept in factors.
    """

    __slots__ = ()

    __add__ = __radd__ = _on_matrices(operator.add)
    __sub__ = _on_matrices(operator.sub)
    __rsub__ = _on_matrices(lambda own, other: other - own)
    __mul__ = __rmul__ = _on_matrices(operator.mul)
    __truediv__ = _on_matrices(operator.truediv)
    __pow__ = _on_matrices(operator.pow)

    def __neg__(self) -> Matrix:
        return -1 * self

    def copy(self) -> Matrix:
        return Matrix(super().copy())


class FixedRank(Manifold):
    name = "fixed-rank"

    operations: ClassVar[Operations] = dict.fromkeys(["split", "factors", "from_products"], FREE)

    def __init__(self, backend: Backend, rows: int, rank: int) -> None:
        super().__init__(backend)
        self._rows, self._rank = rows, rank
        self._longest_fast_step = in_precision(_LONGEST_FAST_STEP, backend)

    def split(self, vector: Array) -> tuple[Array, Array, Array]:
        """M, Up and Vp."""
        first, second = self._rank, self._rank + self._rows
        return vector[:first, :], vector[first:second, :], vector[second:, :]

    def from_products(self, x: Point, times_right: Array, transposed_times_left: Array) -> Array:
        """The tangent vector nearest to a matrix Z, given Z V and Z'U."""
        U, _, V = x
        core = U.T @ times_right
        return self.xp.concat([core, times_right - U @ core, transposed_times_left - V @ core.T])

    def tangent(self, x: Point, array: Array) -> Array:
        (U, _, V), (core, left, right) = x, self.split(array)
        return self.xp.concat([core, left - U @ (U.T @ left), right - V @ (V.T @ right)])

    def factors(self, x: Point, vector: Array) -> tuple[Array, Array]:
        """L and R of 2k columns, with L R' the tangent vector as a matrix."""
        (U, _, V), (core, Up, Vp) = x, self.split(vector)
        return self.xp.concat([U @ core + Up, U], axis=1), self.xp.concat([V, Vp], axis=1)

    def transport(self, x: Point, y: Point, vector: Array) -> Array:
        left, right = self.factors(x, vector)
        return self.from_products(y, left @ (right.T @ y[2]), right @ (left.T @ y[0]))

    def retract(self, x: Point, vector: Array) -> Matrix:
        """The best rank-k approximation of X + Z, from an SVD of order 2k.

        That needs only the Gram matrices of Up and Vp, and no basis of either.
        """
        if self.xp is not np:  # a device would have to wait for the test below
            return self._truncate(*self._moved(x, vector))
        k, (U, s, V), (core, Up, Vp) = self._rank, x, self.split(vector)
        squares, axes = np.linalg.eigh([Up.T @ Up, Vp.T @ Vp])
        roots = axes * np.sqrt(abs(squares))[:, None, :]
        small = np.zeros((2 * k, 2 * k), s.dtype)
        small[:k, :k], small[k:, :k], small[:k, k:] = core + np.diag(s), roots[0].T, roots[1]
        left, values, right = np.linalg.svd(small)
        if not squares.max() < (self._longest_fast_step * values[k - 1]) ** 2:
            return self._truncate(*self._moved(x, vector))
        left, values, right = self._signed(left[:k, :k], values[:k], right[:k, :k].T)
        return Matrix([U @ left + Up @ (right / values), values, V @ right + Vp @ (left / values)])

    def retract_inexactly(self, x: Point, vector: Array) -> Matrix:
        """Q Q'(X + Z), where Q spans (X + Z) V: one step of subspace iteration."""
        left, right = self._moved(x, vector)
        basis, _ = self.xp.linalg.qr(left[:, : self._rank])
        return self._truncate(basis, right @ (left.T @ basis))

    def project(self, x: Point) -> Matrix:
        """A full SVD of a dense `Matrix`; factors are only made orthonormal."""
        if len(x) == 3:
            return self._truncate(x[0] * x[1], x[2])
        return self._leading(*self.xp.linalg.svd(x[0], full_matrices=False))

    def distance(self, x: Point) -> float:
        return max(orthonormality_error(x[0]), orthonormality_error(x[2]))

    def scale(self, x: Point) -> float:
        return float(x[1] @ x[1]) ** 0.5 or 1.0

    def _moved(self, x: Point, vector: Array) -> tuple[Array, Array]:
        """L and R with L R' = X + Z."""
        left, right = self.factors(x, vector)
        left[:, : self._rank] += x[0] * x[1]
        return left, right

    def _truncate(self, left: Array, right: Array) -> Matrix:
        (Ql, Rl), (Qr, Rr) = self.xp.linalg.qr(left), self.xp.linalg.qr(right)
        U, s, Vt = self.xp.linalg.svd(Rl @ Rr.T, full_matrices=False)
        return self._leading(Ql @ U, s, Vt @ Qr.T)

    def _leading(self, U: Array, s: Array, Vt: Array) -> Matrix:
        k = self._rank
        return Matrix(self._signed(U[:, :k], s[:k], Vt[:k, :].T))

    def _signed(self, U: Array, s: Array, V: Array) -> tuple[Array, Array, Array]:
        """Libraries choose the signs of singular vectors differently."""
        signs = self.xp.copysign(self.xp.ones_like(s), self.xp.sum(U, axis=0))
        return U * signs, s, V * signs
