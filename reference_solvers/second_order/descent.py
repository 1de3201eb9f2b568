"""What the second-order methods share: where they apply, and how they judge a step."""

import math
from functools import cached_property

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array
from stepbench.core.rounding import rounding_of
from stepbench.protocols.curvature import Curved

_ARMIJO = 1e-4
_MOST_HALVINGS = 100
_MOST_IDLE_STEPS = 5


def require_unconstrained(problem: Curved) -> None:
    """A projected Newton step can stay at a point that is not stationary."""
    if problem.constrained:
        raise Unsupported(
            "runs only on unconstrained problems (no `project`, or `constrained = False`)"
        )


def length(vector: Array) -> float:
    return math.sqrt(float(vector @ vector))


class Descent:
    """The current point, with its value and gradient.

    Near a minimum, decreases drown in the rounding of the value while the gradient can still
    shrink. Such steps are taken on the model's word, until the gradient stops shrinking too.
    """

    def __init__(self, problem: Curved, x: Array) -> None:
        require_unconstrained(problem)
        self._problem, self._idle_steps, self._least_slope = problem, 0, math.inf
        self._move(x, problem.objective(x))
        self._first_slope = self.slope

    @cached_property
    def gradient(self) -> Array:
        """Left until it is needed, so that a point is yielded as soon as it is known."""
        return self._problem.gradient(self.x)

    @property
    def slope(self) -> float:
        return length(self.gradient)

    @property
    def goes_on(self) -> bool:
        if self.slope < self._least_slope:
            self._idle_steps, self._least_slope = 0, self.slope
        return 0 < self.slope < math.inf and self._idle_steps < _MOST_IDLE_STEPS

    def attempt(self, step: Array, predicted: float, least_share: float) -> float:
        """The share of the predicted decrease that the step gains. Above the least, it is taken."""
        trial = self.x + step
        value, rounding = self._problem.objective(trial), self._rounding
        share = (self.value - value + rounding) / (max(predicted, 0.0) + rounding)
        unseen = not predicted > rounding or not self._problem.backend.xp.any(trial != self.x)
        self._idle_steps = self._idle_steps + 1 if unseen else 0
        if share > least_share:
            self._move(trial, value)
        return -math.inf if math.isnan(share) else share

    def search(self, direction: Array) -> None:
        """Halve the step from 1 until Armijo's condition holds."""
        decrease = -float(self.gradient @ direction)
        for halvings in range(_MOST_HALVINGS):
            size = 0.5**halvings
            share = self.attempt(size * direction, size * decrease, _ARMIJO)
            if share > _ARMIJO or not self.goes_on:
                return
        self._idle_steps = _MOST_IDLE_STEPS

    @property
    def forcing(self) -> float:
        """The relative residual for an inexact Newton step that keeps convergence superlinear."""
        return min(0.1, math.sqrt(self.slope / self._first_slope))

    def _move(self, x: Array, value: float) -> None:
        self.x, self.value, backend = x, value, self._problem.backend
        self._rounding = rounding_of(value, backend) + backend.tiny
        vars(self).pop("gradient", None)
