"""Set a race's target, and find which of many peers' settings can win it."""

import math
from collections.abc import Iterable
from contextlib import suppress

from benchmarks.peers.race import Entrant, Heat, race, trial
from stepbench.errors import Unsupported
from stepbench.referee import judge
from stepbench.stepping import Stepper, Trial
from stepbench.tracking import iterations_to_target

#: A setting that takes this many times as long as another has lost, whatever the clock's noise.
BEATEN = 1.5


def value_at_gap(entrant: Trial, gap: float, optimum: float | None = None) -> float:
    """The objective that leaves this share of the way from the start to the optimum."""
    best = entrant.problem.optimum if optimum is None else optimum
    assert best is not None
    return best + gap * (entrant.problem.measure(entrant.start)["objective"] - best)


def contenders(
    problem: object,
    solvers: Iterable[object],
    seed: int,
    target: float,
    budget: int,
    limit: float = math.inf,
) -> list[Entrant]:
    """The settings that come close to the fastest, each with its fewest iterations.

    None may take over `limit` seconds. The first that arrives lowers it, so put a favourite first.
    """
    arrived = []
    for solver in solvers:
        entrant = trial(problem, solver, seed)
        with suppress(Unsupported):
            if enough := _enough_iterations(entrant, target, budget, limit):
                iterations = iterations_to_target(entrant, target, enough)
                arrived.append((entrant, iterations, seconds := seconds_of((entrant, iterations))))
                limit = min(limit, BEATEN * seconds)
    return [(entrant, iterations) for entrant, iterations, seconds in arrived if seconds <= limit]


def seconds_of(entrant: Entrant) -> float:
    return math.inf if entrant[1] is None else _replayed(entrant[0], entrant[1]).seconds


def against_known(ours: Entrant, heat: Heat) -> Heat:
    """Time another entrant of ours, against the peer's times from a race just run."""
    alone = race(ours, [(ours[0], None)])
    return {threads: times._replace(ours=alone[threads].ours) for threads, times in heat.items()}


def _enough_iterations(entrant: Trial, target: float, budget: int, seconds: float) -> int | None:
    iterations = 1
    while True:
        replay = _replayed(entrant, iterations)
        if judge(entrant.problem, replay.point)["objective"] <= target:
            return iterations
        if iterations == budget or replay.seconds > seconds:
            return None
        iterations = min(2 * iterations, budget)


def _replayed(entrant: Trial, iterations: int) -> Stepper:
    replay = entrant.begin()
    replay.advance(iterations)
    return replay
