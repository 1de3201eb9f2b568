import math
from collections import deque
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
_FIRST_REACH = 0.3
_CLEAR_OF_ROUNDING = 1e4
_LOST_IN_ROUNDING = 1e-24


@declare(needs=["riemannian_gradient", "retract", "manifold", "objective"], epoch=1, in_place=False)
def rgd_bb(problem: Any, x: Point, rng: Generator, *, precondition: Flag = True) -> Points:
    """Riemannian gradient descent with Barzilai-Borwein steps: the fast one.

    A step must end below the highest of the last 20 values, so the objective can rise for a
    while. With `precondition`, on a problem that offers `multipliers`, the gradient's columns
    are scaled by the curvature that these predict.
    """
    manifold, backend, xp = problem.manifold, problem.backend, problem.backend.xp

    def dot(first: Array, second: Array) -> float:
        return float(xp.reshape(first, (-1,)) @ xp.reshape(second, (-1,)))

    scaling = ColumnScaling(problem) if precondition and problem.offers("multipliers") else None
    values = deque([problem.objective(x)], maxlen=_REMEMBERED_VALUES)
    direction, scales, rule = problem.riemannian_gradient(x), None, _StepRule()
    slope, step, reach = dot(direction, direction), math.inf, _FIRST_REACH
    for iteration in count(1):
        if not slope > 0:
            return
        squared = slope if scales is None else dot(direction, direction)
        longest = manifold.scale(x) / math.sqrt(squared)
        step, reach = min(step, reach * longest), 1.0
        if step < in_precision(_LOST_IN_ROUNDING, backend) * longest:
            return
        rounding = rounding_of(values[-1], backend)
        for _ in range(_MOST_CUTS):
            trial = problem.retract(x, -step * direction)
            value = problem.objective(trial)
            if value <= max(values) + rounding - _ARMIJO * step * slope:
                break
            step /= 4
        else:
            return
        yield trial

        gradient = problem.riemannian_gradient(trial)
        # While the values have the digits, they give the slope at the step's end with no transport.
        if step * slope > in_precision(_CLEAR_OF_ROUNDING, backend) * rounding:
            end_slope = 2 * (values[-1] - value) / step - slope
        else:
            end_slope = dot(manifold.transport(x, trial, direction), gradient)
        scaled = gradient if scales is None else gradient @ scales
        new_slope = dot(gradient, scaled)
        # The multipliers settle quickly: renew at iterations 1, 2, 3, 4, 6, 8, 12, ...
        if scaling and new_slope > 0 and iteration // (iteration & -iteration) <= 3:
            matrix = scaling.matrix(trial, direction, (slope - end_slope) / step)
            if matrix is not None:  # keep the slope, for which the steps so far were chosen
                scales = new_slope / dot(gradient, gradient @ matrix) * matrix
                scaled = gradient @ scales
        step = rule.after(step, slope, end_slope, new_slope)
        x, direction, slope = trial, scaled, new_slope
        values.append(value)


class _StepRule:
    """With s the last step and y the gradient's change, the long step is s's / s'y.

    It is taken while s and y point alike; else the least of the last three short steps s'y / y'y.
    """

    def __init__(self) -> None:
        self._short_steps: deque[float] = deque(maxlen=3)
        self._threshold = 0.5

    def after(self, step: float, slope: float, end_slope: float, new_slope: float) -> float:
        """The slopes are g'g, g'h and h'h, for the gradients g before the step and h after it."""
        if not (drop := slope - end_slope) > 0:
            return 10 * step
        long_step = step * (slope / drop)
        change = max(drop - end_slope + new_slope, drop * (drop / slope))
        self._short_steps.append(step * (drop / change))
        aligned = self._short_steps[-1] >= self._threshold * long_step
        self._threshold *= 1.1 if aligned else 0.9
        return long_step if aligned else min(self._short_steps)
