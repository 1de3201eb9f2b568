"""Problems that offer a gradient."""

from typing import Protocol

from stepbench.core.backend import Backend
from stepbench.core.points import Point


class Smooth(Protocol):
    """A differentiable objective, and a set or a nonsmooth part with a cheap proximal map."""

    name: str
    backend: Backend
    nonsmooth: bool

    def offers(self, name: str) -> bool:
        """Whether the problem offers that operation."""

    def objective(self, x: Point) -> float: ...

    def gradient(self, x: Point) -> Point: ...

    def project(self, x: Point) -> Point: ...

    def prox(self, x: Point, step: float) -> Point:
        """The proximal map; `project`, unless the problem is `nonsmooth`."""

    def lipschitz(self, x: Point) -> float:
        """A bound on the Hessian's norm near x."""


class Compact(Smooth, Protocol):
    """One whose set is convex and bounded."""

    def linear_minimizer(self, direction: Point) -> Point:
        """A point of the set whose inner product with `direction` is least."""
