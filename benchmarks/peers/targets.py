"""Set a race's target, and find which of many peers' settings can win it."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from benchmarks.peers.race import (
    BEATEN,
    Entrant,
    Heat,
    fewest_iterations,
    race,
    trial,
    with_our_times,
)
from stepbench.core.errors import Unsupported
from stepbench.core.points import Point
from stepbench.measure.referee import judge
from stepbench.measure.stepping import Trial
from stepbench.tracking.case import iterations_to_target

_STRIDE = 10


def value_at_gap(entrant: Trial, gap: float, optimum: float | None = None) -> float:
    """The objective that leaves this share of the way from the start to the optimum."""
    best = entrant.problem.optimum if optimum is None else optimum
    assert best is not None
    return best + gap * (entrant.problem.measure(entrant.start)["objective"] - best)


def near_its_end(peer: Trial, iterations: int) -> tuple[float, int]:
    """1% above the peer's objective after so many iterations, and how many it takes to get there.

    It is run once, in stages, so its objective must fall and its only state must be its point.
    """

    def value(point: Point) -> float:
        return judge(peer.problem, point)["objective"]

    points = [peer.start]
    for _ in range(iterations // _STRIDE):
        points.append(replace(peer, start=points[-1]).after(_STRIDE).point)
    target = 1.01 * value(points[-1])
    strides = sum(value(point) > target for point in points) - 1
    point, needed = points[strides], strides * _STRIDE
    while value(point) > target:
        point, needed = replace(peer, start=point).after(1).point, needed + 1
    return target, needed


def contenders(
    problem: object,
    solvers: Iterable[object],
    seed: int,
    target: float,
    budget: int,
    limit: float = math.inf,
    margin: float = BEATEN,
) -> list[Entrant]:
    """The settings within `margin` of the fastest, which is first, with their fewest iterations.

    None may take over `limit` seconds. The first that arrives lowers it, so put a favourite first.
    For a solver that samples, `budget` is in epochs.
    """
    arrived = []
    for solver in solvers:
        entrant = trial(problem, solver, seed)
        epoch = entrant.epoch or 1
        entrant.warm_up()
        with suppress(Unsupported):
            if enough := _enough_iterations(entrant, target, epoch, budget * epoch, limit):
                found = entrant, iterations_to_target(entrant, target, enough, epoch)
                arrived.append((seconds := seconds_of(found), found))
                limit = min(limit, margin * seconds)
    arrived.sort(key=lambda entry: entry[0])
    return [found for seconds, found in arrived if seconds <= limit]


def seconds_of(entrant: Entrant) -> float:
    return math.inf if entrant[1] is None else entrant[0].after(entrant[1]).seconds


def against_known(ours: Entrant, heat: Heat) -> Heat:
    """Time another entrant of ours, against the peer's times from a race just run."""
    return with_our_times(heat, race(ours, [(ours[0], None)]))


def race_ours(
    problem: object,
    solvers: Iterable[str],
    seed: int,
    target: float,
    budget: int,
    peers: Sequence[Entrant],
) -> dict[str, Heat]:
    """A heat for each of our solvers. The first is timed in turns with the peers."""
    trials = {solver: trial(problem, solver, seed) for solver in solvers}
    first, *others = ((one, fewest_iterations(one, target, budget)) for one in trials.values())
    heat = race(first, peers or [(first[0], None)])
    heats = [heat, *(against_known(entrant, heat) for entrant in others)]
    return dict(zip(trials, heats, strict=True))


def _enough_iterations(
    entrant: Trial, target: float, iterations: int, budget: int, seconds: float
) -> int | None:
    while True:
        replay = entrant.after(iterations)
        if judge(entrant.problem, replay.point)["objective"] <= target:
            return iterations
        if iterations == budget or replay.seconds > seconds:
            return None
        iterations = min(2 * iterations, budget)
