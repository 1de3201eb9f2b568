"""Projections that problems and solvers both need."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from stepbench.core.points import Array, norm


def project_box(
    xp: Any, point: Array, lower: Array | float | None, upper: Array | float | None
) -> Array:
    """Clip to the bounds that are not None. On CuPy, `clip` itself is ten times slower."""
    point = point if lower is None else xp.maximum(point, lower)
    return point if upper is None else xp.minimum(point, upper)


def soft_threshold(xp: Any, point: Array, threshold: float) -> Array:
    """The proximal map of `threshold` times the sum of absolute entries."""
    return point - xp.maximum(xp.minimum(point, threshold), -threshold)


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


def within_radius(
    point_at: Callable[[float], Array],
    inside: float,
    outside: float,
    centre: Array,
    radius: float,
    epsilon: float,
) -> Array:
    """Where a path meets the sphere around `centre`, or its `outside` end if that is in the ball.

    The distance of `point_at(s)` must not fall as s goes from `inside` to `outside`.
    """
    from scipy.optimize import brentq

    found, rounding = centre, 4 * epsilon * (float(norm(centre)) + radius)

    @cache  # a warm-started path can round differently a second time
    def excess(s: float) -> float:
        nonlocal found
        beyond = float(norm((point := point_at(s)) - centre)) - radius
        if math.isnan(beyond):
            raise FloatingPointError("a block is not finite")
        found = point if beyond <= rounding else found  # each narrows the bracket
        # Relative to the distance, which makes it nearly linear in a multiplier.
        return beyond / (radius + max(beyond, -radius / 2)) if abs(beyond) > rounding else 0.0

    if excess(outside) > 0 and excess(inside) < 0:
        brentq(excess, *sorted([inside, outside]), xtol=1e-300, rtol=4 * epsilon, disp=False)
    return found


def project_norm_ball(
    xp: Any, point: Array, radius: float, lower: float | None, upper: float | None
) -> Array:
    """The nearest z within the bounds, which must allow 0, with |z| <= `radius`."""
    if lower or upper:
        return project_box_ball(xp, point, xp.zeros_like(point), radius, lower, upper)
    clipped = project_box(xp, point, lower, upper)  # a cone, so shrinking it is exact
    return clipped * (radius / xp.maximum(xp.sqrt(xp.sum(clipped * clipped)), radius))
