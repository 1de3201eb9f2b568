"""What manifolds share, and what the problems on them share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stepbench.core.backend import NUMPY, Backend
from stepbench.core.points import Array, DataMatrix, Point, norm
from stepbench.protocols.differences import estimate_lipschitz
from stepbench.protocols.operations import FREE, Operations
from stepbench.protocols.problem import Problem


class Manifold(ABC):
    """A set with a geometry. Define `tangent` and `project`; the rest has defaults.

    A tangent vector is one array, in coordinates where the metric is the Euclidean inner product.

    Parameters
    ----------
    backend : Backend, optional
        The problem's `backend`, whose array module becomes `self.xp`.

    Examples
    --------
    >>> import numpy as np, stepbench as sb
    >>> class Sphere(sb.Manifold):
    ...     def tangent(self, x, array):
    ...         return array - (x @ array) * x
    ...     def project(self, x):
    ...         return x / np.linalg.norm(x)
    >>> Sphere().retract(np.array([1.0, 0.0]), np.array([0.0, 0.75]))
    array([0.8, 0.6])
    """

    name: ClassVar[str] = "manifold"

    def __init__(self, backend: Backend = NUMPY) -> None:
        self.backend, self.xp = backend, backend.xp

    @abstractmethod
    def tangent(self, x: Point, array: Array) -> Array:
        """The tangent vector at x nearest to an array of a tangent vector's shape."""

    @abstractmethod
    def project(self, x: Point) -> Point:
        """The nearest point of the manifold."""

    def retract(self, x: Point, vector: Array) -> Point:
        """The point after a step along a tangent vector; by default the projection of the sum."""
        return self.project(x + vector)

    def retract_inexactly(self, x: Point, vector: Array) -> Point:
        """A cheaper step, which may leave the manifold a little."""
        return self.retract(x, vector)

    def transport(self, x: Point, y: Point, vector: Array) -> Array:
        """A tangent vector at x, carried to y."""
        return self.tangent(y, vector)

    def distance(self, x: Point) -> float:
        """How far a host point is from the manifold, relative to its size."""
        return float(norm(x - self.project(x)) / (norm(x) or 1.0))

    def scale(self, x: Point) -> float:
        """The length of the longest step from x that is worth trying."""
        return 1.0

    def _identity(self, like: Array) -> Array:
        return self.xp.eye(like.shape[1], dtype=like.dtype, device=like.device)

    def _toward_orthonormal(self, matrix: Array) -> Array:
        """A Newton-Schulz step, which squares a small distance from orthonormal columns."""
        return matrix @ (1.5 * self._identity(matrix) - 0.5 * (matrix.T @ matrix))


def orthonormality_error(matrix: Array, backend: Backend = NUMPY) -> float:
    return float(np.linalg.norm(backend.to_host(matrix.T @ matrix) - np.eye(matrix.shape[1])))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ManifoldProblem(Problem):
    """A problem on a `Manifold`.

    Define `manifold`, `start`, `objective`, and either the Euclidean `gradient` or the
    `riemannian_gradient`. The referee's stationarity is the norm of the latter.

    Parameters
    ----------
    optimum, target, iterations, note
        As for `Problem`, with a default gap of 1e-8 and a budget of 1,000 iterations.

    Examples
    --------
    >>> import numpy as np, stepbench as sb
    >>> from stepbench.problems.manifolds.stiefel import Stiefel
    >>> class Lowest(sb.ManifoldProblem):  # the first entry of a unit vector
    ...     manifold = Stiefel()
    ...     def start(self, rng):
    ...         return np.array([[0.0], [1.0]])
    ...     def objective(self, x):
    ...         return x[0, 0]
    ...     def gradient(self, x):
    ...         return np.array([[1.0], [0.0]])
    >>> float(sb.solve(Lowest(), "rgd", iterations=50).point[0, 0].round(6))
    -1.0
    """

    iterations: int = 1000
    target: float = 1e-8

    @property
    @abstractmethod
    def manifold(self) -> Manifold:
        """A class attribute will do."""

    @abstractmethod
    def objective(self, x: Point) -> float:
        """The value at x."""

    def riemannian_gradient(self, x: Point) -> Array:
        """By default the tangent part of `gradient`."""
        return self.manifold.tangent(x, self.gradient(x))  # type: ignore[attr-defined]

    def lipschitz(self, x: Point) -> float:
        """A bound on the Riemannian Hessian's norm near x; by default an estimate."""
        manifold = self.manifold

        def shifted(step: Array) -> tuple[Array, Array]:
            there = manifold.retract(x, move := manifold.tangent(x, step))
            return move, manifold.transport(there, x, self.riemannian_gradient(there))

        gradient = self.riemannian_gradient(x)
        # The manifold's own bending adds about this much, though at x it may happen to cancel.
        least = 2 * float(norm(gradient)) / (float(norm(x)) or 1.0)
        return max(estimate_lipschitz(x, gradient, shifted, self.backend), least)

    def retract(self, x: Point, vector: Array, *, exact: bool = True) -> Point:
        manifold = self.manifold
        return manifold.retract(x, vector) if exact else manifold.retract_inexactly(x, vector)

    def project(self, x: Point) -> Point:
        return self.manifold.project(x)

    def measure(self, x: Point) -> dict[str, float]:
        return {
            "objective": self.objective(x),
            "stationarity": float(norm(self.riemannian_gradient(x))),
            "infeasibility": self.manifold.distance(x),
        }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MatrixProblem(ManifoldProblem):
    """One of the zoo's. `data` is the matrix that the objective is built on."""

    model: ClassVar[str]
    data: DataMatrix

    operations: ClassVar[Operations] = {"model": FREE}

    def details(self) -> dict[str, Any]:
        return {"shape": self.data.shape}
