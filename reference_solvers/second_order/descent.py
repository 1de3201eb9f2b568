"""What the second-order methods share: the point, the model there, and how they judge a step."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Point
from stepbench.core.rounding import rounding_of
from stepbench.kernels.spaces import box_of, unflatten
from stepbench.protocols.curvature import Curved
from stepbench.reference_solvers.first_order.backtracking import backtrack
from stepbench.reference_solvers.first_order.steps import trial_step
from stepbench.reference_solvers.second_order.face import BoxFace, CurvedFace
from stepbench.reference_solvers.second_order.flat import as_vector_problem, length

_ARMIJO = 1e-4
_MOST_HALVINGS = 100
_MOST_IDLE_STEPS = 5


def descent_from(problem: Any, start: Point, *needs: str) -> "Descent":
    """The state of a method that takes those forms of the Hessian."""
    if problem.offers("retract"):
        raise Unsupported("needs a convex set, not a manifold")
    return (ProjectedDescent if problem.constrained else Descent)(problem, start, needs)


class Descent:
    """The current point as a vector x, with its value and gradient, and the Hessian in `model`.

    Near a minimum, decreases drown in the rounding of the value while the gradient can still
    shrink. Such steps are taken on the model's word, until the gradient stops shrinking too.
    """

    def __init__(self, problem: Any, start: Point, needs: tuple[str, ...]) -> None:
        self._problem, x = as_vector_problem(problem, start, *needs)
        self._start, self._idle_steps, self._least_grad_norm = start, 0, math.inf
        self._first_grad_norm = 0.0
        self.model: Curved = self._problem
        self._move(x, self._problem.objective(x))

    @property
    def point(self) -> Point:
        """x in the problem's own form."""
        return unflatten(self.x, self._start, self._problem.backend.xp)

    def iterations(self) -> Iterator[None]:
        """Each prepares an iteration, for as long as one can gain."""
        while self._goes_on:
            yield

    @cached_property
    def gradient(self) -> Array:
        """Left until it is needed, so that a point is yielded as soon as it is known."""
        return self._problem.gradient(self.x)

    @property
    def grad_norm(self) -> float:
        return length(self.gradient)

    @property
    def forcing(self) -> float:
        """The relative residual for an inexact Newton step that keeps convergence superlinear."""
        self._first_grad_norm = self._first_grad_norm or self.grad_norm
        return min(0.1, math.sqrt(self.grad_norm / (self._first_grad_norm or 1.0)))

    def attempt(self, step: Array, predicted: float, least_ratio: float) -> float:
        """The step's actual over its predicted decrease. Above the least ratio, it is taken."""
        return self._judge(self.x + step, predicted, least_ratio)

    def search(self, direction: Array) -> None:
        """Halve the step from 1 until Armijo's condition holds."""
        decrease = -float(self.gradient @ direction)
        for halvings in range(_MOST_HALVINGS):
            step_size = 0.5**halvings
            ratio = self.attempt(step_size * direction, step_size * decrease, _ARMIJO)
            if ratio > _ARMIJO or not self._goes_on:
                return
        self._idle_steps = _MOST_IDLE_STEPS

    @property
    def _goes_on(self) -> bool:
        if self.grad_norm < self._least_grad_norm:
            self._idle_steps, self._least_grad_norm = 0, self.grad_norm
        return 0 < self.grad_norm < math.inf and self._idle_steps < _MOST_IDLE_STEPS

    def _judge(self, trial: Array, predicted: float, least_ratio: float) -> float:
        value, rounding = self._problem.objective(trial), self._rounding
        ratio = (self.value - value + rounding) / (max(predicted, 0.0) + rounding)
        unseen = not predicted > rounding or not self._problem.backend.xp.any(trial != self.x)
        self._idle_steps = self._idle_steps + 1 if unseen else 0
        if ratio > least_ratio:
            self._move(trial, value)
        return -math.inf if math.isnan(ratio) else ratio

    def _move(self, x: Array, value: float) -> None:
        self.x, self.value, backend = x, value, self._problem.backend
        self._rounding = rounding_of(value, backend) + backend.tiny
        vars(self).pop("gradient", None)


class ProjectedDescent(Descent):
    """On a convex set, where a projected Newton step alone can stay at a point that is not optimal.

    Each iteration starts with a step of `pgd-backtracking`, which ensures convergence and finds a
    face of the set. `gradient` and `model` are those within the face, and steps are projected.
    """

    def __init__(self, problem: Any, start: Point, needs: tuple[str, ...]) -> None:
        super().__init__(problem, start, needs)
        self._step_size, self._is_box = trial_step(problem, start), bool(box_of(problem, start))

    def iterations(self) -> Iterator[None]:
        problem = self._problem
        while True:
            x, gradient, least = self.x, problem.gradient(self.x), self.value - self._rounding
            found = backtrack(problem, x, self.value, gradient, 2 * self._step_size)
            outside = x - self._step_size * gradient
            if has_gained := found is not None and found[1] < least:
                inside, value, self._step_size = found
                outside, gradient = x - self._step_size * gradient, problem.gradient(inside)
                self._move(inside, value)
                self._idle_steps = 0
            self._face = self.model = self._face_at(outside)
            vars(self)["gradient"] = self._face.tangent(gradient)
            if not (has_gained or self._goes_on):
                return
            yield

    def attempt(self, step: Array, predicted: float, least_ratio: float) -> float:
        trial = self._problem.project(self.x + self._face.tangent(step))
        return self._judge(trial, predicted, least_ratio)

    def _face_at(self, outside: Array) -> Any:
        inside = self._problem.project(outside)
        if self._is_box or self._problem.backend.xp.all(inside == outside):
            return BoxFace(self._problem, outside, inside)
        return CurvedFace(self._problem, outside, self._step_size)
