import math
from collections import deque
from collections.abc import Sequence
from itertools import count
from typing import Any

from numpy.random import Generator

from stepbench.core.points import Array, Point
from stepbench.core.rounding import in_precision, rounding_of
from stepbench.core.solvers import declare
from stepbench.options import Flag
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.riemannian.scaling import ColumnScaling

_ARMIJO = 1e-4
_REMEMBERED_VALUES = 20
_MOST_CUTS = 30
# Fractions of the longest step that is worth trying.
_FIRST_STEP, _LOST_IN_ROUNDING = 0.3, 1e-24
_CLEAR_OF_ROUNDING = 1e4


@declare(needs=["riemannian_gradient", "retract", "manifold", "objective"], epoch=1, in_place=False)
def rgd_bb(problem: Any, x: Point, rng: Generator, *, precondition: Flag = True) -> Points:
    """Riemannian gradient descent with Barzilai-Borwein steps, on any manifold.

    x <- Retract(x, -a g), where a is s's / s'y or s'y / y'y for the last step s and the gradient's
    change y. A step must end below the highest of the last 20 values, so the objective can rise for
    a while.

    Parameters
    ----------
    precondition : bool
        On a problem that offers `multipliers`, scale the gradient's columns by the curvature that
        these predict.

    References
    ----------
    Barzilai and Borwein, "Two-Point Step Size Gradient Methods", IMA J. Numer. Anal. 8(1), 1988.
    Iannazzo and Porcelli, "The Riemannian Barzilai-Borwein Method with Nonmonotone Line Search and
    the Matrix Geometric Mean Computation", IMA J. Numer. Anal. 38(1), 2018.
    """
    manifold, backend = problem.manifold, problem.backend
    scaling, rule = ColumnScaling(problem, enabled=precondition), _StepRule()
    values = deque([problem.objective(x)], maxlen=_REMEMBERED_VALUES)
    # With g and h the gradients before and after a step, gg, gh and hh are their scaled products.
    direction = problem.riemannian_gradient(x)
    gg, step_size = scaling.dot(direction, direction), math.inf
    for n in count(1):
        if not gg > 0:
            return
        squared_length = scaling.dot(direction, direction) if scaling.is_active else gg
        longest = manifold.scale(x) / math.sqrt(squared_length)
        step_size = min(step_size, longest if n > 1 else _FIRST_STEP * longest)
        if step_size < in_precision(_LOST_IN_ROUNDING, backend) * longest:
            return
        if not (found := _line_search(problem, x, direction, gg, step_size, values)):
            return
        trial, value, step_size = found
        yield trial

        gradient = problem.riemannian_gradient(trial)
        rounding = rounding_of(values[-1], backend)
        if step_size * gg > in_precision(_CLEAR_OF_ROUNDING, backend) * rounding:
            gh = 2 * (values[-1] - value) / step_size - gg  # a parabola spares the transport
        else:
            gh = scaling.dot(manifold.transport(x, trial, direction), gradient)
        scaled = scaling.apply(gradient)
        hh, curvature = scaling.dot(gradient, scaled), (gg - gh) / step_size
        if (
            hh > 0
            and scaling.is_due(n)
            and scaling.renew(trial, direction, curvature, gradient, hh)
        ):
            scaled = scaling.apply(gradient)
        step_size = rule.after(step_size, gg, gh, hh)
        x, direction, gg = trial, scaled, hh
        values.append(value)


def _line_search(
    problem: Any, x: Point, direction: Array, gg: float, step_size: float, values: Sequence[float]
) -> tuple[Point, float, float] | None:
    """The point, value and step size that meet Armijo's condition on the highest recent value."""
    ceiling = max(values) + rounding_of(values[-1], problem.backend)
    for _ in range(_MOST_CUTS):
        trial = problem.retract(x, -step_size * direction)
        if (value := problem.objective(trial)) <= ceiling - _ARMIJO * step_size * gg:
            return trial, value, step_size
        step_size /= 4
    return None


class _StepRule:
    """With s the last step and y the gradient's change, the long step is s's / s'y.

    It is taken while s and y point alike; else the least of the last three short steps s'y / y'y.
    """

    def __init__(self) -> None:
        self._short_steps: deque[float] = deque(maxlen=3)
        self._threshold = 0.5

    def after(self, step_size: float, gg: float, gh: float, hh: float) -> float:
        if not (sy := gg - gh) > 0:  # in units of the step size
            return 10 * step_size
        long_step, yy = step_size * (gg / sy), max(sy - gh + hh, sy * (sy / gg))
        self._short_steps.append(step_size * (sy / yy))
        aligned = self._short_steps[-1] >= self._threshold * long_step
        self._threshold *= 1.1 if aligned else 0.9
        return long_step if aligned else min(self._short_steps)
