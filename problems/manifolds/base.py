"""What manifolds share, and what the problems on them share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.points import Array, Point
from stepbench.protocols.problem import Problem


class Geometry(ABC):
    """A manifold: see `stepbench.protocols.manifold`."""

    name: ClassVar[str]

    def __init__(self, backend: Backend) -> None:
        self.backend, self.xp = backend, backend.xp

    @abstractmethod
    def tangent(self, x: Point, array: Array) -> Array: ...

    @abstractmethod
    def retract(self, x: Point, vector: Array) -> Point: ...

    @abstractmethod
    def project(self, x: Point) -> Point:
        """The nearest point of the manifold."""

    @abstractmethod
    def distance(self, x: Point) -> float:
        """How far a host point is from the manifold, relative to its size."""

    def retract_inexactly(self, x: Point, vector: Array) -> Point:
        return self.retract(x, vector)

    def transport(self, x: Point, y: Point, vector: Array) -> Array:
        return self.tangent(y, vector)

    def scale(self, x: Point) -> float:
        return 1.0

    def _identity(self, like: Array) -> Array:
        return self.xp.eye(like.shape[1], dtype=like.dtype, device=like.device)

    def _toward_orthonormal(self, matrix: Array) -> Array:
        """A Newton-Schulz step, which squares a small distance from orthonormal columns."""
        return matrix @ (1.5 * self._identity(matrix) - 0.5 * (matrix.T @ matrix))


def orthonormality_error(matrix: Array) -> float:
    return float(np.linalg.norm(matrix.T @ matrix - np.eye(matrix.shape[1])))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ManifoldProblem(Problem):
    """`data` is the matrix that the objective is built on."""

    data: Array
    iterations: int = 1000
    target: float = 1e-8

    @property
    @abstractmethod
    def manifold(self) -> Geometry: ...

    @abstractmethod
    def objective(self, x: Point) -> float: ...

    @abstractmethod
    def riemannian_gradient(self, x: Point) -> Array: ...

    def retract(self, x: Point, vector: Array, *, exact: bool = True) -> Point:
        manifold = self.manifold
        return manifold.retract(x, vector) if exact else manifold.retract_inexactly(x, vector)

    def project(self, x: Point) -> Point:
        return self.manifold.project(x)

    def details(self) -> dict[str, Any]:
        return {"shape": self.data.shape}

    def measure(self, x: Point) -> dict[str, float]:
        return {
            "objective": self.objective(x),
            "stationarity": float(np.linalg.norm(self.riemannian_gradient(x))),
            "infeasibility": self.manifold.distance(x),
        }
