"""Projections that problems and solvers both need."""

import math
from typing import Any

from stepbench.core.points import Array


def project_box(
    xp: Any, point: Array, lower: Array | float | None, upper: Array | float | None
) -> Array:
    """Clip to the bounds that are not None. On CuPy, `clip` itself is ten times slower."""
    point = point if lower is None else xp.maximum(point, lower)
    return point if upper is None else xp.minimum(point, upper)


def project_box_ball(
    xp: Any,
    point: Array,
    centre: Array,
    radius: float,
    lower: Array | float | None = None,
    upper: Array | float | None = None,
) -> Array:
    """The nearest z with `lower` <= z <= `upper` and |z - `centre`| <= `radius`.

    `centre` must lie in the box, and None is no bound. The answer is clip(centre + s (point -
    centre)) for the largest s <= 1 that stays in the ball. Clipping and then shrinking is not it.
    """
    clipped = project_box(xp, point, lower, upper)
    if radius == math.inf:
        return clipped
    allowed = (clipped - centre) ** 2
    if float(xp.sum(allowed)) <= radius * radius:
        return clipped
    move = point - centre
    wanted = move**2
    # The squared distance is concave and piecewise linear in s^2, so Newton's method rises
    # to the root and ends there, after at most one step for each piece.
    squared = 0.0
    while True:
        blocked = squared * wanted >= allowed
        slope = float(xp.sum(xp.where(blocked, 0.0, wanted)))
        left = radius * radius - float(xp.sum(xp.where(blocked, allowed, 0.0)))
        if not (slope > 0 and left / slope > squared):
            return project_box(xp, centre + math.sqrt(squared) * move, lower, upper)
        squared = left / slope
