"""Which runs of a study share their launches, and such a batch as a unit of work."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from stepbench.catalog.trials import prepare, seeded
from stepbench.core.errors import Unsupported
from stepbench.core.solvers import Solver
from stepbench.measure.batch_driver import batchable_of, drive_batch
from stepbench.measure.counting import MOST_VISITS
from stepbench.protocols.batches import Batchable
from stepbench.protocols.problem import Problem
from stepbench.results.record import Record
from stepbench.study.jobs import Job
from stepbench.study.records import details_of

# By backend, the most runs in a batch and the most bytes of their state and visits. A GPU needs
# thousands of runs to be busy. On a CPU, small batches spread over workers and are saved sooner.
_LIMITS = {"numpy": (64, 2**28), "cupy": (8192, 2**32)}


@dataclass(frozen=True)
class Batch:
    """Jobs that differ only in their seeds and solvers."""

    jobs: list[Job]

    def __call__(self, problem: Problem) -> list[Record]:
        by_seed = {job.seed: job for job in self.jobs}
        first = self.jobs[0].trial(problem)
        prepared = {
            seed: seeded(problem, first.solver, job.start.point, seed, first.backend)
            for seed, job in by_seed.items()
        }
        trials = [
            replace(prepared[job.seed], solver=job.solver, metrics=job.metrics) for job in self.jobs
        ]
        runs, seconds = drive_batch(trials, self.jobs[0].budget, self.jobs[0].threads)
        details = cache(lambda seed, visits: details_of(prepared[seed], visits))
        return [
            job.record(problem, run)
            | {"details": details(job.seed, run.visits), "shared_seconds": seconds}
            for job, run in zip(self.jobs, runs, strict=True)
        ]


def in_batches(problem: Problem, jobs: dict[int, Job]) -> Iterator[tuple[list[int], Job | Batch]]:
    """The work that carries out these jobs, each piece with the keys of those that it covers."""
    ask: Any = cache(partial(_batchable, problem))
    kinds: dict[Hashable, list[int]] = {}
    for key, job in jobs.items():
        if job.batched and (found := ask(job.solver)):
            kinds.setdefault((found.together, found.kind), []).append(key)
        else:
            yield [key], job
    for keys in kinds.values():
        entries = max(ask(jobs[key].solver).entries for key in keys)
        size = _batch_size(problem, entries, jobs[keys[0]].backend, len(keys))
        for start in range(0, len(keys), size):
            chosen = keys[start : start + size]
            yield chosen, Batch([jobs[key] for key in chosen])


def _batchable(problem: Problem, solver: Solver) -> Batchable | None:
    if not (solver.declaration.batchable and problem.offers("run_loop")):
        return None
    try:
        (trial := prepare(problem, solver)).require_fit()
        found = batchable_of(trial, problem)
    except Unsupported:  # the single run says why
        return None
    return found if isinstance(found, Batchable) else None


def _batch_size(problem: Any, entries: int, backend: str, runs: int) -> int:
    """The size that splits the runs evenly into as few batches as the limits allow."""
    most_runs, most_bytes = _LIMITS[backend]
    # Each run may have a seed of its own. Its sampler then holds an epoch or a launch of visits,
    # the batch a narrow copy, and a launch the visits with their staleness, also on the device.
    entries += 3 * max(problem.components, MOST_VISITS) // 2 + 3 * MOST_VISITS
    fitting = min(most_runs, max(1, most_bytes // (8 * entries)))
    return math.ceil(runs / math.ceil(runs / fitting))
