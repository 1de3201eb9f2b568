"""What finite differences tell about a problem: its curvature, and whether a gradient is right."""

import math
from collections.abc import Callable

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.points import Point, arrays_of, inner, map_point, norm

AGREEMENT = 1e-4
_POWER_ITERATIONS = 15


def estimate_lipschitz(
    x: Point, gradient: Point, shifted: Callable[[Point], tuple[Point, Point]], backend: Backend
) -> float:
    """Twice the curvature that a power iteration on differences of the gradient finds at x.

    `shifted(step)` gives the move that the constraints allow, and the gradient after it.
    """

    def length(point: Point) -> float:
        flat = [backend.xp.reshape(array, (-1,)) for array in arrays_of(point)]
        return math.sqrt(sum(float(vector @ vector) for vector in flat))

    rng, scale, largest = np.random.default_rng(0), max(1.0, length(x)), 0.0
    change = map_point(
        lambda a: backend.asarray(np.asarray(rng.standard_normal(a.shape))), gradient
    )
    for _ in range(_POWER_ITERATIONS):
        move, there = shifted(max(1e-6, backend.epsilon**0.5) * scale / length(change) * change)
        change = there - gradient
        if not 0 < length(change) < math.inf or not length(move):
            break
        largest = max(largest, length(change) / length(move))
    return 2 * largest or length(gradient) / scale or 1.0


def random_direction(x: Point) -> Point:
    """Of about the size of x in each block, and the same every time."""
    rng = np.random.default_rng(1)
    return map_point(
        lambda a: rng.normal(size=a.shape) * (norm(a) / a.size**0.5 if a.any() else 1.0), x
    )


def other_slope(along: Callable[[float], float], gradient: Point, direction: Point) -> float | None:
    """The slope of `along` at 0, unless the gradient gives the same for that direction."""
    slope, scale = inner(gradient, direction), 1e-3 * norm(gradient) * norm(direction)
    found = [(along(h) - along(-h)) / (2 * h) for h in (1e-4, 1e-6, 1e-8)]
    allowed = AGREEMENT * max(abs(slope), scale, 1e-4)
    return None if any(abs(other - slope) <= allowed for other in found) else found[1]
