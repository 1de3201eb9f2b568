"""Truncated conjugate gradients, for a step of a Newton method."""

import math
from collections.abc import Callable
from typing import NamedTuple

from stepbench.core.backend import Backend
from stepbench.core.points import Array
from stepbench.core.rounding import in_precision
from stepbench.reference_solvers.second_order.flat import length

# A step this much longer than another comes from a curvature that is zero but for rounding.
_SINGULAR = 1e12


class Step(NamedTuple):
    vector: Array
    #: How much the quadratic model falls.
    decrease: float
    at_boundary: bool
    products: int


def truncated_cg(
    times: Callable[[Array], Array],
    gradient: Array,
    tolerance: float,
    backend: Backend,
    *,
    radius: float = math.inf,
    precondition: Callable[[Array], Array] = lambda residual: residual,
    most: int | None = None,
) -> Step:
    """Minimize g'd + d'Hd / 2 from d = 0, until the residual is `tolerance` times its start.

    It takes at most `most` products.
    With a radius, this is Steihaug's method: a step that leaves the ball or meets negative
    curvature ends on the boundary. With none, negative curvature is followed as if positive.
    """
    step, residual, decrease = 0 * gradient, -gradient, 0.0
    direction = precondition(residual)
    first = squared_norm = float(residual @ direction)
    shortest, singular = math.inf, in_precision(_SINGULAR, backend)
    # Rounding spoils the exact method's end after p products.
    for products in range(1, 1 + (most or 2 * gradient.shape[0] + 9)):
        product = times(direction)
        curvature = float(direction @ product)
        if not math.isfinite(curvature):
            raise FloatingPointError("a product with the Hessian is not finite")
        to_boundary = _to_boundary(step, direction, radius)
        at_boundary = to_boundary < math.inf and squared_norm >= to_boundary * curvature
        # With no curvature to set its length, a step has the length 1.
        divisor = abs(curvature) or squared_norm * length(direction) or 1.0
        step_size = to_boundary if at_boundary else squared_norm / divisor
        shortest = min(shortest, step_size)
        if radius == math.inf and step_size > singular * shortest:
            break
        step = step + step_size * direction
        decrease += step_size * (squared_norm - step_size * curvature / 2)
        if at_boundary or curvature <= 0:
            return Step(step, decrease, at_boundary, products)
        residual = residual - step_size * product
        improved = precondition(residual)
        previous, squared_norm = squared_norm, float(residual @ improved)
        if squared_norm <= tolerance**2 * first:
            break
        direction = improved + squared_norm / previous * direction
    return Step(step, decrease, False, products)


def _to_boundary(step: Array, direction: Array, radius: float) -> float:
    """The t >= 0 at which |step + t direction| = radius."""
    if radius == math.inf:
        return radius
    along, squared = float(step @ direction), float(direction @ direction)
    room = max(radius * radius - float(step @ step), 0.0)
    divisor = along + math.sqrt(along * along + squared * room)
    return room / divisor if divisor > 0 else 0.0
