"""Time our solver and a peer's settings to one objective, from one start, in one process."""

import math
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from stepbench.catalog.trials import prepare
from stepbench.measure.stepping import Trial
from stepbench.results.provenance import cores
from stepbench.tracking.case import TargetMissed, iterations_to_target, objective_after

_ROUNDS = 5
_SECONDS_OF_ROUNDS = 1.0
#: A setting that takes this many times as long as another has lost, whatever the clock's noise.
BEATEN = 1.5
#: The thread counts that each race is timed with.
THREADS = sorted({1, cores()})

_Result = TypeVar("_Result")


class Times(NamedTuple):
    """Seconds to the target, infinite for a side that never gets there."""

    ours: float
    peer: float
    peer_setting: str

    @property
    def ratio(self) -> float:
        return self.peer / self.ours


#: One input and seed: the times by number of threads.
Heat: TypeAlias = dict[int, Times]
#: A trial and the fewest iterations that reach the target; None if it is out of reach.
Entrant: TypeAlias = tuple[Trial, int | None]


def trial(problem: object, solver: object, seed: int) -> Trial:
    """A warmed-up trial."""
    prepared = prepare(problem, solver, seed=seed)  # type: ignore[arg-type]
    prepared.warm_up()
    return prepared


def fewest_iterations(entrant: Trial, target: float, budget: int) -> int | None:
    """None if the target is out of reach, which one run of the whole budget shows."""
    if entrant.solver.is_black_box and not objective_after(entrant, budget) <= target:
        return None
    try:
        return iterations_to_target(entrant, target, budget)
    except TargetMissed:
        return None


def by_threads(
    measure: Callable[[], _Result], counts: Sequence[int] = THREADS
) -> dict[int, _Result]:
    """Measure once under each limit on the threads of BLAS, OpenMP and our kernels."""
    results = {}
    for threads in counts:
        with threadpool_limits(threads), patch.dict(os.environ, OMP_NUM_THREADS=str(threads)):
            results[threads] = measure()
    return results


def race(ours: Entrant, peers: Sequence[Entrant]) -> Heat:
    """Replay each entrant for its iterations, in interleaved rounds; the best time counts."""
    return by_threads(lambda: _best_times([ours, *peers]))


def with_our_times(heat: Heat, other: Heat) -> Heat:
    """The peer's times from the first heat, and ours from the other."""
    return {threads: times._replace(ours=other[threads].ours) for threads, times in heat.items()}


def _best_times(entrants: list[Entrant]) -> Times:
    best, spent = [math.inf] * len(entrants), 0.0
    for done in range(_ROUNDS):
        for index, (entrant, iterations) in enumerate(entrants):
            beaten = done and index and best[index] > BEATEN * min(best[1:])
            if iterations is not None and not beaten:
                replay = entrant.after(iterations)
                best[index], spent = min(best[index], replay.seconds), spent + replay.seconds
        if spent > _SECONDS_OF_ROUNDS:
            break
    fastest = min(range(1, len(entrants)), key=best.__getitem__)
    return Times(best[0], best[fastest], entrants[fastest][0].solver.name)
