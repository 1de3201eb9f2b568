"""Convex quadratics whose minimizer is planted on the boundary of a set."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array
from stepbench.options import AtLeastOne, Count, Natural, Share
from stepbench.problems.inputs import check_size
from stepbench.problems.smooth.sets import Ball, Box, ConvexSet, Simplex
from stepbench.problems.smooth.vector import VectorProblem
from stepbench.problems.spectra import symmetric_with
from stepbench.protocols.operations import HIDDEN, Operations


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlantedQuadratic(VectorProblem):
    """f = d'A d / 2 + w'd, with d = x - solution and |A| = 1.

    -w is normal to the set at the solution, so the optimum is 0 where the gradient is w.
    """

    curvature: Array
    solution: Array
    slope: Array
    optimum: float | None = 0.0

    operations: ClassVar[Operations] = dict.fromkeys(["solution", "slope"], HIDDEN)

    def start(self, rng: Generator) -> Array:
        return self.project(rng.random(self.size))

    def objective(self, x: Array) -> float:
        offset = x - self.solution
        return float(offset @ (self.curvature @ offset / 2 + self.slope))

    def gradient(self, x: Array) -> Array:
        return self.curvature @ (x - self.solution) + self.slope

    def lipschitz(self, x: Array) -> float:
        return 1.0


def box_quadratic(
    size: Count = 100, conditioning: AtLeastOne = 1e3, active: Share = 0.2, data_seed: Natural = 0
) -> PlantedQuadratic:
    """A quadratic on [0, 1]^size, with the share `active` of its solution at the lower bound.

    Minimize d' A d / 2 + w' d, where d = x - solution, A has eigenvalues from 1 to
    1/`conditioning`, and -w is normal to the set at the solution.
    """
    rng = _generator(size, data_seed)
    solution, slope = _on_a_face(rng, size, round(active * size))
    return _planted(Box(np.zeros(size), np.ones(size)), solution, slope, conditioning, rng)


def simplex_quadratic(
    size: Count = 100, conditioning: AtLeastOne = 1e3, active: Share = 0.2, data_seed: Natural = 0
) -> PlantedQuadratic:
    """A quadratic on the simplex, with the share `active` of its solution at zero.

    Minimize d' A d / 2 + w' d, where d = x - solution, A has eigenvalues from 1 to
    1/`conditioning`, and -w is normal to the set at the solution.
    """
    rng = _generator(size, data_seed)
    solution, slope = _on_a_face(rng, size, min(round(active * size), size - 1))
    total = solution.sum()
    return _planted(Simplex(), solution / total, slope / total, conditioning, rng)


def ball_quadratic(
    size: Count = 100, conditioning: AtLeastOne = 1e3, data_seed: Natural = 0
) -> PlantedQuadratic:
    """A quadratic on the unit ball, with its solution on the sphere.

    Minimize d' A d / 2 + w' d, where d = x - solution, A has eigenvalues from 1 to
    1/`conditioning`, and -w is normal to the set at the solution.
    """
    rng = _generator(size, data_seed)
    solution = rng.standard_normal(size)
    solution /= np.linalg.norm(solution)
    # The multiplier adds to the curvature along the sphere, so it is as small as the least.
    return _planted(Ball(), solution, -solution / conditioning, conditioning, rng)


def _generator(size: int, data_seed: int) -> Generator:
    check_size("the matrix", size, size)
    return np.random.default_rng(data_seed)


def _on_a_face(rng: Generator, size: int, zeros: int) -> tuple[Array, Array]:
    free = np.arange(size) >= zeros
    return rng.uniform(0.2, 0.8, size) * free, rng.uniform(0.5, 1, size) * ~free


def _planted(
    region: ConvexSet, solution: Array, slope: Array, conditioning: float, rng: Generator
) -> PlantedQuadratic:
    size = len(solution)
    curvature = symmetric_with(np.geomspace(1, 1 / conditioning, size), rng)
    return PlantedQuadratic(
        size=size, region=region, curvature=curvature, solution=solution, slope=slope
    )
