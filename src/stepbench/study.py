"""Carry out a plan of runs: reuse what a folder holds, run the rest, and save each as it ends."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import cloudpickle
import pyarrow as pa

from stepbench import store
from stepbench.driver import Run
from stepbench.jobs import Job, Record, outcome
from stepbench.pools import Pool, Task
from stepbench.protocols.problem import Problem
from stepbench.provenance import describe_checkout
from stepbench.worker import WorkerFailed

if TYPE_CHECKING:
    from stepbench.results import Results

Plan: TypeAlias = list[tuple[Problem, Job]]
Progress: TypeAlias = Callable[[int, int], None]

# These may come from the machine or the installation, so they are always tried again.
_NEVER_REUSED = ("error", "timeout", "skipped")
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
        singles: list[pa.Table] = []
        answers = pool.map(_tasks(plan, missing), _import_views)
        for position, answer in stack.enter_context(closing(answers)):
            record: Record = _record(*plan[position], answer) | checkout
            if packed := record["point"]:
                name = store.point_name(record)
                (writer.add_point if writer else points.__setitem__)(name, packed)
            singles.append(store.as_table(record | {"point": name if packed else ""}))
            order.append(position)
            if writer:
                writer.add(singles[-1])
            if len(singles) == _RUNS_PER_BUNDLE or len(order) == len(plan):
                bundles.append(store.stack(singles).combine_chunks())
                if writer and len(singles) > 1:
                    writer.add(bundles[-1], replacing=len(singles))
                singles = []
            if progress:
                progress(len(order), len(plan))
    from stepbench.results import Results

    table = store.stack(bundles).take(sorted(range(len(plan)), key=order.__getitem__))
    return Results(table, store.point_reader(out) if out else points.__getitem__)


def _import_views() -> None:
    """pandas takes as long to import as a small study takes to run."""
    for module in ("stepbench.results", "stepbench.reports.tables"):
        import_module(module)


def _tasks(plan: Plan, positions: list[int]) -> Iterator[Task]:
    current, pickled = None, b""
    for position in positions:
        problem, job = plan[position]
        if problem is not current:
            current, pickled = problem, cloudpickle.dumps(problem)
        yield Task(position, cloudpickle.dumps(job), pickled)


def _record(problem: Problem, job: Job, answer: Record | WorkerFailed) -> Record:
    if isinstance(answer, WorkerFailed):
        answer = outcome(Run(status=answer.status, message=answer.message)) | answer.machine
    return job.identity(problem) | answer


def _reusable(stored: pa.Table | None, plan: Plan) -> tuple[list[pa.Table], list[int]]:
    """The stored runs that the plan wants again, and the position of each in it."""
    if stored is None:
        return [], []
    sound = {
        tuple(run[key] for key in store.IDENTITY): (row, run["point"])
        for row, run in enumerate(stored.select([*store.IDENTITY, "status", "point"]).to_pylist())
        if run["status"] not in _NEVER_REUSED
    }
    rows, order = [], []
    for position, (problem, job) in enumerate(plan):
        identity = job.identity(problem)
        row, point = sound.get(tuple(identity[key] for key in store.IDENTITY), (None, ""))
        if row is not None and (point or not job.save_point):
            rows.append(row)
            order.append(position)
    return [stored.take(rows)] if rows else [], order
