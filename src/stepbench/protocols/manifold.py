"""Problems on a Riemannian manifold.

A tangent vector is one array, in coordinates where the metric is the Euclidean inner product.
"""

from typing import Protocol

from stepbench.core.backend import Backend
from stepbench.core.points import Array, Point


class Manifold(Protocol):
    name: str

    def tangent(self, x: Point, array: Array) -> Array:
        """The tangent vector at x nearest to any array of a tangent vector's shape."""

    def transport(self, x: Point, y: Point, vector: Array) -> Array:
        """A tangent vector at x, carried to y."""

    def scale(self, x: Point) -> float:
        """The length of the longest step from x that is worth trying."""


class OnManifold(Protocol):
    backend: Backend
    manifold: Manifold

    def offers(self, name: str) -> bool: ...

    def objective(self, x: Point) -> float: ...

    def riemannian_gradient(self, x: Point) -> Array: ...

    def retract(self, x: Point, vector: Array, *, exact: bool = True) -> Point:
        """Step along a tangent vector. The inexact form is cheaper, and may leave the manifold."""

    def lipschitz(self, x: Point) -> float:
        """A bound on the Riemannian Hessian's norm near x."""


class OnSubspaces(OnManifold, Protocol):
    """One on the Stiefel manifold, whose objective depends only on the span of the columns."""

    def multipliers(self, x: Array) -> Array:
        """The Lagrange multipliers of X'X = I: -X'G, for the Euclidean gradient G."""
