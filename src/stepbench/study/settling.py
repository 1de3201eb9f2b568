"""Settle a study's references: the best value found is no optimum while it is still falling."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from stepbench.core import pickling
from stepbench.core.status import SUCCESSES
from stepbench.protocols.problem import Problem
from stepbench.results.record import Record
from stepbench.results.saved_points import unpack_point
from stepbench.results.settled import References, Settled, shipped
from stepbench.results.tails import ROUNDING, highest_floor
from stepbench.study.carrying_on import CarryOn, Rest
from stepbench.study.jobs import Job
from stepbench.study.workers.pools import Pool, Task

if TYPE_CHECKING:
    from stepbench.results.runs import Runs

#: By default a reference gets as long as the study's solvers took on it, and at least this.
LEAST_SECONDS = 5.0
# The best runs of so many seeds are carried on, since the lowest need not lie in the best basin.
_SEEDS = 2


class Settler:
    """Keeps the best points while a study runs, and then carries them on.

    `seconds` is the time allowed for each reference, where the user has set it. `force` tries
    again those that are unsettled.
    """

    def __init__(
        self, references: References, seconds: float | None, timeout: float, force: bool
    ) -> None:
        self._timeout, self._force = timeout, force
        self.references, self._seconds = dict(references), seconds
        self._best: dict[tuple[str, int], dict[int, tuple[float, str, bytes]]] = {}

    def asking_for_point(self, problem: Problem, job: Job) -> Job:
        """The job, made to return its point if that will be needed."""
        is_open = problem.optimum is None and not self._known(_key(problem, job.seed))
        return replace(job, save_point=True) if is_open and self._seconds != 0 else job

    def offer(self, record: Record, packed: bytes) -> None:
        """Keep a run's final point, as long as it is among the best."""
        if record["status"] in SUCCESSES:
            best = self._best.setdefault((record["fingerprint"], record["variant"]), {})
            own = (record["trace"][-1]["objective"], record["solver"], packed)
            best[record["seed"]] = min(own, best.get(record["seed"], own))
            if len(best) > _SEEDS:
                del best[max(best, key=best.__getitem__)]

    def settle(
        self, plan: list[tuple[Problem, Job]], own: Runs, pool: Pool
    ) -> Generator[None, None, None]:
        """Add to `references`, and yield after each, so that it can be saved.

        `own` holds the plan's runs in its order.
        """
        from stepbench.results.gaps import attained

        if self._seconds == 0 or own.references.known.all():
            return
        traces = own.checkpoints.assign(value=attained(own.runs, own.checkpoints))
        lowest = traces.dropna(subset="value").sort_values("value", kind="stable")
        runs = lowest.drop_duplicates("run")[["run", "iteration"]].join(own.runs, on="run")
        runs = runs[runs.iterations > 0]
        wanted: list[tuple[Settled, Problem, list[CarryOn]]] = []
        for group, same in runs.groupby(["problem", "variant"], sort=False):
            reference, (problem, job) = own.references.loc[group], plan[same.run.iloc[0]]
            seconds = self._seconds or max(LEAST_SECONDS, float(same.seconds.sum()))
            key = _key(problem, job.seed)
            if not reference.known and self._is_due(self._known(key), reference, seconds):
                leaders = list(same.drop_duplicates("seed").head(_SEEDS).itertuples())
                jobs = [
                    self._job(
                        run, plan[run.run][1], key, min(seconds / len(leaders), self._timeout / 2)
                    )
                    for run in leaders
                ]
                wanted.append(
                    (Settled(problem.name, *key, reference.value, None, seconds), problem, jobs)
                )
        yield from self._carry_on(wanted, pool)

    def _is_due(self, known: Settled | None, reference: Any, seconds: float) -> bool:
        """It is paid for once, unless a run has gone further, or there is much more time for it."""
        if known is None:
            return True
        is_short = reference.finest > 0 if self._seconds else known.remaining is None
        if is_short and (seconds > 2 * known.seconds or (self._force and known.remaining is None)):
            return True
        return reference.value < known.value - (known.remaining or 0) - ROUNDING * abs(known.value)

    def _job(self, run: Any, job: Job, key: tuple[str, int], seconds: float) -> CarryOn:
        _, name, packed = self._best.get(key, {}).get(run.seed, (0, "", b""))
        point = unpack_point(packed) if name == job.solver.name else None
        return CarryOn(job, int(run.iteration), seconds, point)

    def _carry_on(
        self, wanted: list[tuple[Settled, Problem, list[CarryOn]]], pool: Pool
    ) -> Iterator[None]:
        owners = [at for at, (*_, jobs) in enumerate(wanted) for _ in jobs]
        pairs = (
            (pickling.dumps(job), pickled)
            for _, problem, jobs in wanted
            for pickled in [pickling.dumps(problem)]
            for job in jobs
        )
        rests: list[list[Rest]] = [[] for _ in wanted]
        tasks = (Task(number, *pair) for number, pair in enumerate(pairs))
        with closing(pool.map(tasks, lambda: None)) as answers:
            for number, answer in answers:
                (entry, _, jobs), found = wanted[owners[number]], rests[owners[number]]
                found.append(answer if isinstance(answer, Rest) else Rest(math.inf, math.inf))
                if len(found) == len(jobs):
                    self.references[entry.fingerprint, entry.variant] = concluded(entry, found)
                    yield

    def _known(self, key: tuple[str, int]) -> Settled | None:
        return self.references.get(key) or shipped().get(key)


def concluded(entry: Settled, rests: list[Rest]) -> Settled:
    """The entry, whose value is the best found before, after these ends of `CarryOn`."""
    value = float(min(entry.value, *(rest.value for rest in rests)))
    # A point that came to rest higher up says nothing of the lowest.
    floor = highest_floor((rest.value - rest.remaining for rest in rests), value)
    remaining = max(value - floor, ROUNDING * abs(value)) if floor > -math.inf else None
    return Settled(entry.problem, entry.fingerprint, entry.variant, value, remaining, entry.seconds)


def _key(problem: Problem, seed: int) -> tuple[str, int]:
    return problem.fingerprint, problem.variant(seed)
