"""The fewest passes over the data in which a solver reaches the gap, found in few runs."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize

from benchmarks.peers.race import Entrant
from stepbench.driver import prepare

GAP = 1e-6
_MOST_PASSES = 4000


class Found(NamedTuple):
    """An entrant, and a first timing of it."""

    seconds: float
    entrant: Entrant


def with_optimum(problem: Any) -> Any:
    best = scipy.optimize.minimize(
        problem.objective, np.zeros(problem.data.shape[1]), jac=problem.gradient,
        hessp=problem.hessian_product, method="trust-ncg", options={"gtol": 1e-9},
    )  # fmt: skip
    return problem.changed(optimum=best.fun)


def search(problem: Any, solver: Any, seed: int, patience: float = math.inf) -> Found:
    """Gives up once a run has missed the gap after `patience` seconds.

    The digits gained grow about evenly with the passes, so each guess follows their line.
    """
    trial, _ = prepare(problem, solver, seed=seed)
    unit, first = trial.warm_up(), problem.objective(trial.start) - problem.optimum
    missed, reached, passes = 0, _MOST_PASSES + 1, 1
    found, wanted, known = Found(math.inf, (trial, None)), -math.log10(GAP), (0, 0.0)
    while reached - missed > 1:
        replay = trial.begin()
        replay.advance(passes * unit)
        gap = (problem.objective(replay.point) - problem.optimum) / first
        if gap <= GAP:
            reached, found = passes, Found(replay.seconds, (trial, passes * unit))
        elif replay.seconds > patience:
            return Found(math.inf, (trial, None))
        else:
            missed = passes
        digits = -math.log10(max(gap, 1e-15))
        slope = (digits - known[1]) / (passes - known[0])
        guess = passes + (wanted - digits) / slope if slope > 0 else math.inf
        if not missed - 1 < guess < min(reached + 1, 4 * passes):
            guess = min((missed + reached) / 2, 4 * passes)
        known, passes = (passes, digits), min(max(math.ceil(guess), missed + 1), reached - 1)
    return found


def contenders(
    problem: Any, solvers: Iterable[object], seed: int, margin: float, *rivals: Found
) -> list[Found]:
    """Those of the solvers and rivals that are within `margin` of the fastest, which is first."""
    found = list(rivals)
    for solver in solvers:
        fastest = min((entry.seconds for entry in found), default=math.inf)
        found.append(search(problem, solver, seed, patience=margin * fastest))
    found.sort(key=lambda entry: entry.seconds)
    return [entry for entry in found if entry.seconds <= margin * found[0].seconds]
