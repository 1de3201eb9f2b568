"""The contract that every problem keeps: what it offers must agree with what the referee sees."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from stepbench.core.backend import NUMPY
from stepbench.core.errors import explain
from stepbench.core.points import Blocks, Point, arrays_of, as_point, inner, map_point, norm
from stepbench.core.status import FEASIBLE, MEASURES
from stepbench.measure.referee import is_finite
from stepbench.measure.stepping import random_stream
from stepbench.protocols.differences import AGREEMENT, other_slope, random_direction
from stepbench.protocols.problem import Problem

_MOST_COMPONENTS = 2000


@np.errstate(all="ignore")
def problem_faults(problem: Problem) -> Iterator[str]:
    """Each way in which the problem breaks the contract, explained."""
    try:
        yield from _faults(problem.for_seed(0).on(NUMPY))
    except Exception as error:
        yield f"It raises {explain(error)}"


def _faults(problem: Any) -> Iterator[str]:
    x = as_point(problem.start(random_stream(0, "start")))
    if not all(
        isinstance(a, np.ndarray) and a.dtype == np.float64 for a in arrays_of(x)
    ) or not is_finite(x):
        yield "`start` must return a finite float64 array, or a tuple of such arrays."
        return
    x, kept = map_point(np.copy, x), map_point(np.copy, x)
    if norm(x - as_point(problem.start(random_stream(0, "start")))):
        yield "`start` differs for one seed: draw random numbers only from `rng`."
    measures = problem.verdict(x)
    if not all(math.isfinite(measures.get(name, math.nan)) for name in MEASURES):
        yield f"`measure` must give finite values of {', '.join(MEASURES)} at the start."
        return
    if measures["infeasibility"] > FEASIBLE:
        yield f"The start is infeasible, by {measures['infeasibility']:.2g}."
    if problem.optimum is not None and measures["objective"] < problem.optimum:
        yield f"The start's objective, {measures['objective']:.6g}, is below the stated `optimum`."
    if problem.offers("objective") and not _agree(problem.objective(x), measures["objective"]):
        yield "`objective` and `measure` disagree, so solvers would minimize what is not judged."
    direction = random_direction(x)
    # On a manifold a gradient is a tangent vector, which need not have the point's form.
    if problem.offers("manifold") and problem.offers("riemannian_gradient"):
        yield from _manifold_faults(problem, x)
    elif all(map(problem.offers, ("gradient", "objective", "prox"))):
        yield from _derivative_faults(problem, x, direction)
    if problem.offers("prox"):
        inside = as_point(problem.prox(x + direction, 0.0))
        name = "`prox` with a step of 0" if problem.nonsmooth else "`project`"
        if not _agree(problem.prox(map_point(np.copy, inside), 0.0), inside):
            yield f"{name} moves a point that it has just returned."
        if problem.verdict(inside)["infeasibility"] > FEASIBLE:
            yield f"{name} returns a point that `measure` finds infeasible."
    if norm(x - kept):
        yield "It changes the point that it is given."


def _derivative_faults(problem: Any, x: Point, direction: Point) -> Iterator[str]:
    # A little off the start, where a wrong term may vanish, as it often does at zero.
    near = as_point(problem.prox(x + 0.05 * direction, 0.0))
    for point in (x, near):
        gradient = as_point(problem.gradient(point))
        if [np.shape(a) for a in arrays_of(gradient)] != [a.shape for a in arrays_of(point)]:
            yield "`gradient` does not have the point's shape."
            return
        along = partial(lambda y, h: problem.objective(y + h * direction), point)
        if fault := (
            _composite_fault(problem, point, direction)
            if problem.nonsmooth
            else _slope_fault("gradient", along, gradient, direction)
        ):
            yield fault
            return
    if problem.offers("block"):
        blocks = Blocks(problem.block(near, i).gradient(near[i]) for i in range(len(near)))
        if not _agree(blocks, gradient):
            yield "The gradients of the blocks are not the blocks of `gradient`."
    if problem.offers("component_gradient") and problem.components <= _MOST_COMPONENTS:
        parts = sum(
            as_point(problem.component_gradient(near, v)) for v in range(problem.components)
        )
        if not _agree(parts / problem.components, gradient):
            yield "The mean of `component_gradient` over the components is not `gradient`."
    yield from _faults_of_pairs(problem, near)


def _faults_of_pairs(problem: Any, x: Point) -> Iterator[str]:
    calls: dict[str, list[tuple[int, ...]]] = {"value_and_gradient": [()]}
    if problem.offers("components") and problem.components <= _MOST_COMPONENTS:
        calls["component_value_and_gradient"] = [(v,) for v in range(problem.components)]
    for name in filter(problem.offers, calls):
        pairs = [getattr(problem, name)(x, *visit) for visit in calls[name]]
        for index, whole in enumerate(["objective", "gradient"]):
            mean = sum(as_point(pair[index]) for pair in pairs) / len(pairs)
            if not _agree(mean, as_point(getattr(problem, whole)(x))):
                what = f"The mean of `{name}`" if len(pairs) > 1 else f"`{name}`"
                yield f"{what} disagrees with `{whole}`."


def _composite_fault(problem: Any, x: Point, direction: Point) -> str:
    """Along a path of `prox`, what it takes off its argument is the nonsmooth part's slope."""
    step = 1 / problem.lipschitz(x)
    outside = x + 0.05 * direction

    def path(h: float) -> Point:
        return as_point(problem.prox(outside + h * direction, step))

    slope = as_point(problem.gradient(path(0))) + (outside - path(0)) / step
    tangent = (path(1e-7) - path(-1e-7)) / 2e-7
    fault = _slope_fault("gradient", lambda h: problem.objective(path(h)), slope, tangent)
    advice = " `objective` must include the nonsmooth part, and `gradient` leave it to `prox`."
    return fault and f"With `prox`, {fault}{advice}"


def _manifold_faults(problem: Any, x: Point) -> Iterator[str]:
    gradient = problem.riemannian_gradient(x)
    vector = problem.manifold.tangent(x, random_direction(gradient))
    vector = vector / (norm(vector) or 1.0)
    if not _agree(problem.manifold.tangent(x, gradient), gradient):
        yield "`riemannian_gradient` is no tangent vector, or `tangent` is no projection."
    if problem.verdict(problem.retract(x, 0.1 * vector))["infeasibility"] > FEASIBLE:
        yield "`retract` leaves the manifold."

    def along(h: float) -> float:
        return problem.objective(problem.retract(x, h * vector))

    if fault := _slope_fault("riemannian_gradient", along, gradient, vector):
        yield fault


def _slope_fault(
    name: str, along: Callable[[float], float], gradient: Point, direction: Point
) -> str:
    if (found := other_slope(along, gradient, direction)) is None:
        return ""
    slope = inner(gradient, direction)
    return (
        f"`{name}` gives a slope of {slope:.6g}, where differences of `objective` give {found:.6g}."
    )


def _agree(first: Any, second: Any) -> bool:
    first, second = (map_point(np.asarray, value) for value in (first, second))
    return bool(norm(first - second) <= AGREEMENT * norm(second))
