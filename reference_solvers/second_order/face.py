"""The second-order model on the face of the feasible set that a projection has found."""

from typing import Any

from stepbench.core.points import Array
from stepbench.reference_solvers.second_order.flat import FromProducts, derivative


class BoxFace:
    """The entries that the projection of `outside` leaves alone may move. The rest stay fixed."""

    def __init__(self, problem: Any, outside: Array, inside: Array) -> None:
        self._problem, self.backend = problem, problem.backend
        self._free = self.backend.xp.astype(inside == outside, inside.dtype)

    def tangent(self, vector: Array) -> Array:
        return self._free * vector

    def hessian_product(self, x: Array, vector: Array) -> Array:
        return self.tangent(self._problem.hessian_product(x, self.tangent(vector)))

    def hessian_diagonal(self, x: Array) -> Array:
        return self.tangent(self._problem.hessian_diagonal(x))

    def hessian_rows(self, x: Array, indices: Array) -> Array:
        free = self.backend.xp.take(self._free, indices)
        return free[:, None] * self.tangent(self._problem.hessian_rows(x, indices))

    def hessian(self, x: Array) -> Array:
        return self._free[:, None] * self.tangent(self._problem.hessian(x))


class CurvedFace(FromProducts):
    """For any convex set: steps are J w, with J the projection's Jacobian at `outside`.

    Where `outside` is x - a g, the Hessian in w is J H J + (J - J^2) / a. The second term is the
    boundary's curvature times its multiplier.
    """

    def __init__(self, problem: Any, outside: Array, step_size: float) -> None:
        self._problem, self.backend = problem, problem.backend
        self._outside, self._step_size = outside, step_size

    def tangent(self, vector: Array) -> Array:
        return derivative(self._problem.project, self._outside, vector, self.backend)

    def hessian_product(self, x: Array, vector: Array) -> Array:
        step = self.tangent(vector)
        bending = (vector - step) / self._step_size
        return self.tangent(self._problem.hessian_product(x, step) + bending)
