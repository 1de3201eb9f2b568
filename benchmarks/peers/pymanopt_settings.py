"""Find the fastest of pymanopt's many settings, with one run of each."""

import math
from contextlib import suppress
from time import perf_counter
from typing import Any, get_args

import stepbench as sb
from benchmarks.peers.race import Entrant, trial
from stepbench.reference_solvers.riemannian.outside_pymanopt import Rule, Search
from stepbench.solvers import Solver
from stepbench.stepping import Trial
from stepbench.tracking import objective_after

_MOST_SECONDS = 0.5
_STILL_TRIED, _STILL_RACED = 1.5, 1.15


class BestOfPymanopt:
    """Call it for each seed of one input. It drops the settings that lose clearly on the first."""

    def __init__(self) -> None:
        self._settings: list[Solver] = []

    def __call__(self, problem: Any, seed: int, target: float) -> list[Entrant]:
        runs, best = [], _MOST_SECONDS
        for setting in self._settings or _settings(problem.model):
            entrant = trial(problem, setting, seed)
            seconds, gradients = _watch(entrant, target, _STILL_TRIED * best)
            runs.append((seconds, gradients, entrant))
            best = min(best, seconds)
        close = [run for run in runs if run[0] <= _STILL_TRIED * best]
        self._settings = self._settings or [entrant.solver for _, _, entrant in close]
        return [
            (entrant, _fewest_from(entrant, gradients, target))
            for seconds, gradients, entrant in close
            if seconds <= _STILL_RACED * best
        ]


def _settings(model: str) -> list[Solver]:
    manifolds = [{}, {"grassmann": False}] if model == "eigenspace" else [{}]
    searches = [{"search": search} | on for search in get_args(Search) for on in manifolds]
    settings = [
        *(("tr", on) for on in manifolds),
        *(("sd", rest) for rest in searches),
        *(("cg", {"rule": rule} | rest) for rest in searches for rule in get_args(Rule)),
    ]
    return [
        sb.solver(
            f"pymanopt-{method}",
            label=", ".join([method, *(str(value or "Stiefel") for value in options.values())]),
            **options,
        )
        for method, options in settings
    ]


class _Stop(Exception):
    pass


def _watch(entrant: Trial, target: float, limit: float) -> tuple[float, int]:
    """The seconds and the gradients until it asks for a value at the target, within the limit."""
    replay, seconds = entrant.begin(), math.inf
    problem: Any = replay.problem
    objective, began = problem.objective, perf_counter()

    def watched(x: Any) -> float:
        nonlocal seconds
        if (value := objective(x)) <= target:
            seconds = perf_counter() - began
        if value <= target or perf_counter() - began > limit:
            raise _Stop
        return float(value)

    problem.objective = watched
    with suppress(_Stop):
        replay.advance(10**6)
    return seconds, replay.work.calls["gradients"]


def _fewest_from(entrant: Trial, gradients: int, target: float) -> int | None:
    """An iteration takes at most one gradient, so the count starts there."""
    counts = range(gradients, 2 * gradients)
    return next((count for count in counts if objective_after(entrant, count) <= target), None)
