"""What `heavy-ball`, `adagrad` and `adam` share. They run on a finite sum or on full gradients."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stepbench.core.errors import Unsupported
from stepbench.core.points import Point, arrays_of, inner, map_point, norm
from stepbench.kernels.spaces import box_of
from stepbench.reference_solvers.sampling.constants import component_curvature

STREAMING: dict[str, Any] = {"needs": ("project",), "epoch": "components", "in_place": False}

_PROBES = 8
_PROJECTION_STEPS = 20


def gradient_source(problem: Any) -> Callable[[Point], Point]:
    """x -> the gradient of the next component visited, or the full one if there are none."""
    if problem.offers("visit"):
        return lambda x: problem.component_gradient(x, problem.visit())
    gradient: Callable[[Point], Point] = problem.gradient
    return gradient


def curvature(problem: Any, start: Point) -> float:
    """L for the gradients that the solver will see."""
    return float(
        component_curvature(problem, start) if problem.offers("visit") else problem.lipschitz(start)
    )


def off_sums(problem: Any, start: Point) -> float | None:
    """With full gradients there is no decay to tune, and momentum takes its trials."""
    return None if on_sums(problem, start) else 1.0


def on_sums(problem: Any, start: Point) -> float | None:
    """The unit of an option that only a finite sum needs tuned."""
    return 1.0 if problem.offers("visit") else None


def entry_scale(problem: Any, start: Point) -> float:
    """How far an entry may have to move: as far as in a gradient step of 1/L, or by its own size.

    This costs a gradient, or on a finite sum those of up to eight components.
    """
    if problem.offers("visit"):
        chosen = np.unique(np.linspace(0, problem.components - 1, _PROBES).astype(int))
        gradients = [problem.component_gradient(start, int(v)) for v in chosen]
    else:
        gradients = [problem.gradient(start)]
    size = math.sqrt(sum(float(inner(g, g)) for g in gradients) / len(gradients))
    length = max(size / curvature(problem, start), float(norm(start)))
    return length / math.sqrt(sum(array.size for array in arrays_of(start))) or 1.0


def harmless_epsilon(problem: Any, start: Point, step: float, usual: float) -> float:
    """`usual`, unless in the objective's units that would swamp the gradient's change in a step."""
    if problem.offers("visit") and not problem.offers("component_lipschitz"):
        return usual
    change = step * curvature(problem, start)
    return usual if usual < 1e-3 * change else max(usual * min(change, 1.0), problem.backend.tiny)


def weighted_projection(problem: Any, start: Point) -> Callable[[Point, Point, Point], Point]:
    """(x, y, w) -> the feasible z with the least sum of w (z - y)^2, for x feasible.

    On a box that is the plain projection. On any other set the plain one would stop at points
    that are not stationary, so accelerated projected gradient steps from x compete with it.
    """
    if problem.offers("retract"):
        raise Unsupported("scales each entry on its own, which needs a convex set, not a manifold")
    if not problem.constrained or box_of(problem, start):
        return lambda x, y, weights: problem.project(y)
    xp = problem.backend.xp

    def project(x: Point, y: Point, weights: Point) -> Point:
        weights = weights / xp.max(xp.stack([xp.max(array) for array in arrays_of(weights)]))
        ahead = x
        for k in range(_PROJECTION_STEPS):
            previous, x = x, problem.project(ahead - weights * (ahead - y))
            ahead = x + (x - previous) * (k / (k + 3))
        plain = problem.project(y)
        is_nearer = inner(weights, (plain - y) ** 2) <= inner(weights, (x - y) ** 2)
        others = iter(arrays_of(x))
        return map_point(lambda array: xp.where(is_nearer, array, next(others)), plain)

    return project
