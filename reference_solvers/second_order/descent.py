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
        self._problem, self._idle_steps, self._least_grad_norm = problem, 0, math.inf
        self._move(x, problem.objective(x))
        self._first_grad_norm = self.grad_norm

    @cached_property
    def gradient(self) -> Array:
        """Left until it is needed, so that a point is yielded as soon as it is known."""
        return self._problem.gradient(self.x)

    @property
    def grad_norm(self) -> float:
        return length(self.gradient)

    @property
    def goes_on(self) -> bool:
        if self.grad_norm < self._least_grad_norm:
            self._idle_steps, self._least_grad_norm = 0, self.grad_norm
        return 0 < self.grad_norm < math.inf and self._idle_steps < _MOST_IDLE_STEPS

    def attempt(self, step: Array, predicted: float, least_ratio: float) -> float:
        """The step's actual over its predicted decrease. Above the least ratio, it is taken."""
        trial = self.x + step
        value, rounding = self._problem.objective(trial), self._rounding
        ratio = (self.value - value + rounding) / (max(predicted, 0.0) + rounding)
        unseen = not predicted > rounding or not self._problem.backend.xp.any(trial != self.x)
        self._idle_steps = self._idle_steps + 1 if unseen else 0
        if ratio > least_ratio:
            self._move(trial, value)
        return -math.inf if math.isnan(ratio) else ratio

    def search(self, direction: Array) -> None:
        """Halve the step from 1 until Armijo's condition holds."""
        decrease = -float(self.gradient @ direction)
        for halvings in range(_MOST_HALVINGS):
            step_size = 0.5**halvings
            ratio = self.attempt(step_size * direction, step_size * decrease, _ARMIJO)
            if ratio > _ARMIJO or not self.goes_on:
                return
        self._idle_steps = _MOST_IDLE_STEPS

    @property
    def forcing(self) -> float:
        """The relative residual for an inexact Newton step that keeps convergence superlinear."""
        return min(0.1, math.sqrt(self.grad_norm / self._first_grad_norm))

    def _move(self, x: Array, value: float) -> None:
        self.x, self.value, backend = x, value, self._problem.backend
        self._rounding = rounding_of(value, backend) + backend.tiny
        vars(self).pop("gradient", None)
