"""The contract that every problem keeps: what it offers must agree with what the referee sees."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from stepbench.core.backend import NUMPY
from stepbench.core.errors import explain
from stepbench.core.points import Blocks, Point, arrays_of, inner, map_point, norm
from stepbench.core.status import FEASIBLE, MEASURES
from stepbench.measure.referee import is_finite
from stepbench.measure.stepping import random_stream
from stepbench.protocols.problem import Problem

_AGREEMENT = 1e-4
_MOST_COMPONENTS = 2000


@np.errstate(all="ignore")
def problem_faults(problem: Problem) -> Iterator[str]:
    """Each way in which the problem breaks the contract, explained."""
    try:
        yield from _faults(problem.for_seed(0).on(NUMPY))
    except Exception as error:
        yield f"It raises {explain(error)}"


def _faults(problem: Any) -> Iterator[str]:
    x = problem.start(random_stream(0, "start"))
    if not all(
        isinstance(a, np.ndarray) and a.dtype == np.float64 for a in arrays_of(x)
    ) or not is_finite(x):
        yield "`start` must return a finite float64 array, or a tuple of such arrays."
        return
    x, kept = map_point(np.copy, x), map_point(np.copy, x)
    if norm(x - problem.start(random_stream(0, "start"))):
        yield "`start` differs for one seed: draw random numbers only from `rng`."
    measures = problem.measure(x)
    if not all(math.isfinite(measures.get(name, math.nan)) for name in MEASURES):
        yield f"`measure` must give finite values of {', '.join(MEASURES)} at the start."
        return
    if measures["infeasibility"] > FEASIBLE:
        yield f"The start is infeasible, by {measures['infeasibility']:.2g}."
    if problem.optimum is not None and measures["objective"] < problem.optimum:
        yield f"The start's objective, {measures['objective']:.6g}, is below the stated `optimum`."
    if hasattr(problem, "objective") and not _agree(problem.objective(x), measures["objective"]):
        yield "`objective` and `measure` disagree, so solvers would minimize what is not judged."
    rng = np.random.default_rng(1)
    direction = map_point(
        lambda a: rng.normal(size=a.shape) * (norm(a) / a.size**0.5 if a.any() else 1.0), x
    )
    # On a manifold a gradient is a tangent vector, which need not have the point's form.
    if (
        hasattr(problem, "gradient")
        and hasattr(problem, "objective")
        and not hasattr(problem, "retract")
    ):
        yield from _derivative_faults(problem, x, direction)
    if hasattr(problem, "project"):
        inside = problem.project(x + direction)
        if not _agree(problem.project(map_point(np.copy, inside)), inside):
            yield "`project` moves a point that it has just returned."
        if problem.measure(inside)["infeasibility"] > FEASIBLE:
            yield "`project` returns a point that `measure` finds infeasible."
    if norm(x - kept):
        yield "It changes the point that it is given."


def _derivative_faults(problem: Any, x: Point, direction: Point) -> Iterator[str]:
    # A little off the start, where a wrong term may vanish, as it often does at zero.
    near = x + 0.05 * direction
    near = problem.project(near) if hasattr(problem, "project") else near
    for point in (x, near):
        gradient = problem.gradient(point)
        if [np.shape(a) for a in arrays_of(gradient)] != [a.shape for a in arrays_of(point)]:
            yield "`gradient` does not have the point's shape."
            return
        slope, scale = inner(gradient, direction), 1e-3 * norm(gradient) * norm(direction)
        steps = [
            (problem.objective(point + h * direction) - problem.objective(point - h * direction))
            / (2 * h)
            for h in (1e-4, 1e-6, 1e-8)
        ]
        if not any(
            abs(step - slope) <= _AGREEMENT * max(abs(slope), scale, 1e-4) for step in steps
        ):
            yield (
                f"`gradient` gives a slope of {slope:.6g}, "
                f"where differences of `objective` give {steps[1]:.6g}."
            )
            return
    if hasattr(problem, "block"):
        blocks = Blocks(problem.block(near, i).gradient(near[i]) for i in range(len(near)))
        if not _agree(blocks, gradient):
            yield "The gradients of the blocks are not the blocks of `gradient`."
    if hasattr(problem, "component_gradient") and problem.components <= _MOST_COMPONENTS:
        parts = sum(problem.component_gradient(near, v) for v in range(problem.components))
        if not _agree(parts / problem.components, gradient):
            yield "The mean of `component_gradient` over the components is not `gradient`."


def _agree(first: Any, second: Any) -> bool:
    first, second = (map_point(np.asarray, value) for value in (first, second))
    return bool(norm(first - second) <= _AGREEMENT * norm(second))
