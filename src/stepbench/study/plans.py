"""Carry out a plan of runs: reuse what a folder holds, run the rest, and save each as it ends."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import cloudpickle
import pyarrow as pa

from stepbench.core.status import Status
from stepbench.measure.driver import Run
from stepbench.protocols.problem import Problem
from stepbench.results import store
from stepbench.results.provenance import describe_checkout
from stepbench.results.record import Record
from stepbench.results.schema import stack as stacked
from stepbench.results.schema import to_table
from stepbench.study.batches import in_batches
from stepbench.study.identity import identity
from stepbench.study.jobs import Job
from stepbench.study.pools import Pool, Task
from stepbench.study.records import outcome
from stepbench.study.worker import WorkerFailed

if TYPE_CHECKING:
    from stepbench.reports.views import Results

Plan: TypeAlias = list[tuple[Problem, Job]]
Progress: TypeAlias = Callable[[int, int], None]

# These may come from the machine or the installation, so they are always tried again.
_NEVER_REUSED = (Status.ERROR, Status.TIMEOUT, Status.SKIPPED)
# A table of one run is mostly overhead, in memory and on disk, so this many are made into one.
_RUNS_PER_BUNDLE = 250


def carry_out(
    plan: Plan, pool: Pool, out: Path | None, command: str, progress: Progress | None
) -> Results:
    """The results of the plan's runs, in its order."""
    points: dict[str, bytes] = {}
    with ExitStack() as stack:
        writer = out and stack.enter_context(store.open_folder(out))
        bundles, order = _reusable(out and store.read_folder(out), plan)
        missing = sorted(set(range(len(plan))) - set(order))
        checkout = describe_checkout() | {"command": command}
        if progress:
            progress(len(order), len(plan))
        loose: list[pa.Table] = []
        covered: list[list[int]] = []
        answers = pool.map(_tasks(plan, missing, covered), _import_views)
        for task, answer in stack.enter_context(closing(answers)):
            positions = covered[task]
            if isinstance(answer, WorkerFailed):
                answer = [_failed(answer, len(positions))] * len(positions)
            records = []
            for position, found in zip(positions, answer, strict=True):
                problem, job = plan[position]
                records.append(record := identity(job, problem) | found | checkout)
                packed = record["point"]
                record["point"] = name = store.point_name(record) if packed else ""
                if packed and isinstance(packed, bytes):
                    (writer.add_point if writer else points.__setitem__)(name, packed)
            loose.append(to_table(records))
            order += positions
            if writer:
                writer.add(loose[-1])
            if sum(map(len, loose)) >= _RUNS_PER_BUNDLE or len(order) == len(plan):
                bundles.append(stacked(loose).combine_chunks())
                if writer and len(loose) > 1:
                    writer.add(bundles[-1], replacing=len(loose))
                loose = []
            if progress:
                progress(len(order), len(plan))
    from stepbench.reports.views import Results

    table = stacked(bundles).take(sorted(range(len(plan)), key=order.__getitem__))
    return Results(table, store.point_reader(out) if out else points.__getitem__)


def _import_views() -> None:
    """pandas takes as long to import as a small study takes to run."""
    for module in ("stepbench.reports.views", "stepbench.reports.tables"):
        import_module(module)


def _tasks(plan: Plan, positions: list[int], covered: list[list[int]]) -> Iterator[Task]:
    """Numbered tasks. The positions that each stands for are appended to `covered`."""
    for _, same in groupby(positions, key=lambda position: id(plan[position][0])):
        jobs = {position: plan[position][1] for position in same}
        problem = plan[min(jobs)][0]
        pickled = cloudpickle.dumps(problem)
        for chosen, work in in_batches(problem, jobs):
            covered.append(chosen)
            yield Task(len(covered) - 1, cloudpickle.dumps(work), pickled)


def _failed(failure: WorkerFailed, runs: int) -> Record:
    message = failure.message + (f", in a batch of {runs:,} runs" if runs > 1 else "")
    return outcome(Run(status=failure.status, message=message)) | cast(Record, failure.machine)


def _reusable(stored: pa.Table | None, plan: Plan) -> tuple[list[pa.Table], list[int]]:
    """The stored runs that the plan wants again, and the position of each in it."""
    if stored is None:
        return [], []
    runs = stored.select([*store.IDENTITY, "status", "point", "seconds"]).to_pylist()
    sound = {
        tuple(run[key] for key in store.IDENTITY): row
        for row, run in enumerate(runs)
        if run["status"] not in _NEVER_REUSED
    }
    rows, order = [], []
    for position, (problem, job) in enumerate(plan):
        wanted = identity(job, problem)
        row = sound.get(tuple(wanted.get(key) for key in store.IDENTITY))
        if row is not None and _serves(runs[row], job):
            rows.append(row)
            order.append(position)
    return [stored.take(rows)] if rows else [], order


def _serves(run: dict[str, Any], job: Job) -> bool:
    """Whether a stored run holds all that the job would give. A batched one holds no time."""
    has_point, has_time = bool(run["point"]), run["seconds"] is not None and run["seconds"] >= 0
    return (has_point or not job.save_point) and (has_time or job.batched)
