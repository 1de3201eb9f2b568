"""Screen many settings of a minimizer with one run of each, which is stopped from inside."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from time import perf_counter
from typing import Any, NamedTuple

from benchmarks.peers.race import BEATEN, trial
from stepbench.measure.stepping import Trial

_NECK_AND_NECK = 1.15


class Arrival(NamedTuple):
    """The time and the work until a run first asked for a value at the target."""

    entrant: Trial
    seconds: float
    calls: dict[str, int]


def screen(
    problem: object, solvers: Iterable[object], seed: int, target: float, limit: float = 0.75
) -> list[Arrival]:
    """The settings that arrive within `limit` seconds, and are not clearly beaten."""
    runs = []
    for solver in solvers:
        runs.append(_watch(trial(problem, solver, seed), target, limit))
        limit = min(limit, BEATEN * runs[-1].seconds)
    return [run for run in runs if run.seconds <= limit]


def finalists(runs: list[Arrival]) -> list[Arrival]:
    """Those that one run cannot tell from the fastest."""
    best = min((run.seconds for run in runs), default=0.0)
    return [run for run in runs if run.seconds <= _NECK_AND_NECK * best]


class _Stop(Exception):
    pass


def _watch(entrant: Trial, target: float, limit: float) -> Arrival:
    replay, seconds = entrant.begin(), math.inf
    problem: Any = replay.problem

    def timed(operation: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            if perf_counter() - began > limit:
                raise _Stop
            return operation(*arguments)

        return call

    def objective(x: Any, evaluate: Any = problem.objective) -> float:
        nonlocal seconds
        if (value := evaluate(x)) <= target:
            seconds = perf_counter() - began
            raise _Stop
        return float(value)

    problem.objective = timed(objective)
    if problem.offers("hessian_product"):
        problem.hessian_product = timed(problem.hessian_product)
    began = perf_counter()
    with suppress(_Stop):
        replay.advance(10**6)
    return Arrival(entrant, seconds, replay.work.calls)
