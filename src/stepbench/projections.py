"""Projections that problems and solvers both need."""

import math
from typing import Any

from stepbench.points import Array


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

    def clip(array: Array) -> Array:
        array = array if lower is None else xp.maximum(array, lower)
        return array if upper is None else xp.minimum(array, upper)

    clipped = clip(point)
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
            return clip(centre + math.sqrt(squared) * move)
        squared = left / slope
