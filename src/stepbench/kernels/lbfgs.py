"""L-BFGS on any set or manifold, or with a nonsmooth part. Every point is feasible."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from numpy.random import Generator

from stepbench.core.backend import Backend
from stepbench.core.points import Array, Point, arrays_of, norm
from stepbench.core.rounding import in_precision, rounding_of
from stepbench.kernels.spaces import Residual, Space, space_of

# So many secant pairs, or on a large problem as many as hold so many entries.
_MOST_PAIRS, _LEAST_PAIRS, _PAIRED_ENTRIES = 20, 5, 10**7
_ARMIJO, _WOLFE = 1e-4, 0.9
_MOST_TRIALS = 40
_MOST_IDLE_STEPS = 20
_NOISE, _NUDGE = 100, 1e-4


class Iterate(NamedTuple):
    x: Point
    value: float
    residual: Residual
    #: How far rounding may have moved the value.
    noise: float


def noise_in(value: float, backend: Backend) -> float:
    """How far rounding may have moved an objective that is a long sum, or a difference."""
    return in_precision(_NOISE, backend) * rounding_of(value, backend)


def lbfgs(problem: Any, x: Point) -> Iterator[Iterate]:
    """The iterates, until rounding leaves no step. No step raises the objective beyond rounding.

    The secant pairs are differences of the residual, so they learn the curvature of the set too.
    """
    space = space_of(problem, x)
    now = _iterate(space, x, problem.objective(x))
    inverse, least_norm, idle_steps = _InverseHessian(space, x), math.inf, 0
    while idle_steps < _MOST_IDLE_STEPS:
        found = _line_search(problem, space, now, inverse.direction(now.residual))
        if found is None and inverse.pairs:
            inverse = _InverseHessian(space, now.x)
            continue
        if found is None:
            return
        step, new = found
        yield new
        inverse.update(step, new.residual.vector - now.residual.vector)
        # Near a minimum the values drown in rounding, while the residual can still shrink.
        squared_norm, fell = float(new.residual.vector @ new.residual.vector), now.value - new.value
        if fell > now.noise or squared_norm < least_norm / 2:
            least_norm, idle_steps = squared_norm, -1
        now, idle_steps = new, idle_steps + 1


def nudged(problem: Any, x: Point, start: Point, rng: Generator) -> Point:
    """A feasible point a little way off, in a random direction, from which to leave a saddle."""
    space, entries = space_of(problem, x), sum(array.size for array in arrays_of(x))
    residual = space.residual(x)
    spread = _NUDGE * (max(float(norm(x)), float(norm(start))) / math.sqrt(entries) or 1.0)
    vector = problem.backend.asarray(rng.normal(0, spread, residual.vector.shape[0]))
    return space.move(x, residual, vector)[0]


def _iterate(space: Space, x: Point, value: float) -> Iterate:
    residual = space.residual(x)
    return Iterate(x, value, residual, noise_in(value, space.backend) + 10 * residual.noise)


def _line_search(
    problem: Any, space: Space, now: Iterate, direction: Array
) -> tuple[Array, Iterate] | None:
    """A step that meets Armijo's condition, lengthened while the objective still falls steeply."""
    ceiling, noise, step_size, found = now.value, now.noise, 1.0, None
    if not math.isfinite(float(now.residual.vector @ direction)):
        return None
    for _ in range(_MOST_TRIALS):
        x, step = space.move(now.x, now.residual, step_size * direction)
        if not (predicted := float(now.residual.vector @ step)):
            break
        value = _value_or_infinity(problem, x) if predicted < 0 else math.inf
        if -math.inf < (excess := value - ceiling - _ARMIJO * predicted) <= noise:
            new = _iterate(space, x, value)
            # The derivative at the step's end, over that at its start. Within noise, it decides.
            steepness = float(new.residual.vector @ step) / predicted
            if excess < -noise or steepness > -_WOLFE:
                found = step, new
                if step_size < 1 or not steepness > _WOLFE:
                    break
                step_size, ceiling = 4 * step_size, value
                continue
        if found:
            break
        step_size /= 3
    return found


def _value_or_infinity(problem: Any, x: Point) -> float:
    """A trial may lie outside the objective's domain."""
    try:
        return float(problem.objective(x))
    except FloatingPointError:
        return math.inf


class _InverseHessian:
    """The latest secant pairs, on top of a diagonal that learns the scale of each entry.

    The diagonal's update is from Gilbert and Lemarechal, Math. Programming 45, 1989.
    """

    def __init__(self, space: Space, x: Point) -> None:
        self.pairs: deque[tuple[Array, Array, float]] = deque()
        self._diagonal: Array | float = space.scales(x)
        self._xp, self._epsilon = space.backend.xp, space.backend.epsilon

    def direction(self, residual: Residual) -> Array:
        vector, weights = -residual.vector, []
        for step, change, curvature in reversed(self.pairs):
            weights.append(float(step @ vector) / curvature)
            vector = vector - weights[-1] * change
        vector = self._diagonal * vector
        for step, change, curvature in self.pairs:
            vector = vector + (weights.pop() - float(change @ vector) / curvature) * step
        if residual.free is None:
            return vector
        # Off the face that it presses against, the objective would rise at first order.
        vector = self._xp.where(residual.free, vector, 0.0)
        if residual.normal is None:
            return vector
        return vector + math.sqrt(float(vector @ vector)) * residual.normal

    def update(self, step: Array, change: Array) -> None:
        curvature = float(step @ change)
        if not curvature > self._epsilon * float(abs(step) @ abs(change)):
            return
        self.pairs.append((step, change, curvature))
        if len(self.pairs) > min(_MOST_PAIRS, max(_LEAST_PAIRS, _PAIRED_ENTRIES // step.shape[0])):
            self.pairs.popleft()
        hessian = change @ (self._diagonal * change) / curvature / self._diagonal
        image = hessian * step
        updated = hessian + change * (change / curvature) - image * (image / (step @ image))
        self._diagonal = 1 / self._xp.maximum(updated, hessian / 1000)
