"""A perceptron whose hidden layers' weights have orthonormal columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from numpy.random import Generator

from stepbench.core.backend import NUMPY, Backend
from stepbench.core.points import Array, Blocks, norm
from stepbench.kernels.spaces import flatten, unflatten
from stepbench.problems.manifolds.base import Manifold, ManifoldProblem
from stepbench.problems.manifolds.stiefel import Stiefel
from stepbench.problems.networks.perceptron import Perceptron
from stepbench.protocols.operations import Operations, counted


class StiefelLayers(Manifold):
    """Points (W1, b1, W2, b2, ...) with each W but the last on a Stiefel manifold.

    A tangent vector holds the entries of all blocks, one after another.
    """

    name = "stiefel-layers"

    def __init__(self, backend: Backend = NUMPY) -> None:
        super().__init__(backend)
        self._stiefel = Stiefel(backend)

    def _on_weights(self, others: Blocks, method: Callable[..., Array], *points: Blocks) -> Blocks:
        """`others`, with each constrained block replaced by the method's value on the points'."""
        blocks = list(others)
        for index in range(0, len(blocks) - 2, 2):
            blocks[index] = method(*(point[index] for point in points))
        return Blocks(blocks)

    def tangent(self, x: Blocks, array: Array) -> Array:
        parts = unflatten(array, x, self.xp)
        return flatten(self._on_weights(parts, self._stiefel.tangent, x, parts), self.xp)

    def project(self, x: Blocks) -> Blocks:
        return self._on_weights(x, self._stiefel.project, x)

    def retract(self, x: Blocks, vector: Array) -> Blocks:
        step = unflatten(vector, x, self.xp)
        return self._on_weights(x + step, self._stiefel.retract, x, step)

    def distance(self, x: Blocks) -> float:
        return math.hypot(*map(self._stiefel.distance, x[:-2:2]))

    def scale(self, x: Blocks) -> float:
        return float(norm(x))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OrthogonalPerceptron(Perceptron, ManifoldProblem):
    """Sampling methods project each step, and Riemannian ones retract it."""

    constrained = True
    operations: ClassVar[Operations] = {
        "riemannian_gradient": counted(component_gradients=lambda problem, x: problem.components)
    }

    @cached_property
    def manifold(self) -> StiefelLayers:
        return StiefelLayers(self.backend)

    def start(self, rng: Generator) -> Blocks:
        return StiefelLayers().project(super().start(rng))

    def riemannian_gradient(self, x: Blocks) -> Array:
        return self.manifold.tangent(x, flatten(self.gradient(x), self.backend.xp))

    def _residuals(self, x: Blocks, gradient: Blocks) -> dict[str, float]:
        tangent = self.manifold.tangent(x, flatten(gradient, self.backend.xp))
        return {"stationarity": float(norm(tangent)), "infeasibility": self.manifold.distance(x)}
