"""Problems that offer a gradient."""

from typing import Protocol

from stepbench.backend import Backend
from stepbench.points import Point

OPERATIONS = {
    "objective": "values",
    "gradient": "gradients",
    "project": "projections",
    "lipschitz": None,
}


class Smooth(Protocol):
    """A differentiable objective on a set with a cheap projection."""

    backend: Backend

    def objective(self, x: Point) -> float: ...

    def gradient(self, x: Point) -> Point: ...

    def project(self, x: Point) -> Point: ...

    def lipschitz(self, x: Point) -> float:
        """A bound on the Hessian's norm near x."""
