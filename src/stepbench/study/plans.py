"""Carry out a plan of runs: reuse what a folder holds, run the rest, and save each as it ends."""

from __future__ import annotations

import json
import math
import sys
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

import pyarrow as pa
import pyarrow.compute as pc

from stepbench.core import pickling
from stepbench.core.fingerprints import value_fingerprint
from stepbench.core.status import SUCCESSES, Status
from stepbench.measure.driver import Run
from stepbench.protocols.problem import Problem
from stepbench.results import schema, store
from stepbench.results.provenance import describe_checkout, with_libraries
from stepbench.results.record import Record
from stepbench.results.settled import FILE, encoded, read_references, with_references
from stepbench.study.archiving.archive import Archive
from stepbench.study.batches import in_batches
from stepbench.study.dependence.dependencies import ABSENT, Dependency, Kind
from stepbench.study.dependence.sources import Sources
from stepbench.study.jobs import Job
from stepbench.study.records import outcome
from stepbench.study.reuse import identity, key_of, reusable
from stepbench.study.settling import Settler
from stepbench.study.workers.pools import Task
from stepbench.study.workers.worker import WorkerFailed

if TYPE_CHECKING:
    from stepbench.reports.views import Results

Plan: TypeAlias = list[tuple[Problem, Job]]
Progress: TypeAlias = Callable[[int, int], None]

# A table of one run is mostly overhead, in memory and on disk, so this many are made into one.
_RUNS_PER_BUNDLE = 250
_FORCE = "--force or force=True runs them again."


@dataclass(frozen=True)
class Study:
    """What the plans of one call share."""

    pool: Sources
    #: How many share this machine; 0 on a cluster.
    workers: int
    command: str = ""
    force: bool = False
    progress: Progress | None = None
    #: The seconds that the user allows for settling each reference, and that a worker may take.
    settle: float | None = None
    timeout: float = math.inf
    #: For rounds of trials, which neither report on the folder nor take references from it.
    is_tuning: bool = False

    def identity(self, problem: Problem, job: Job) -> Record:
        known = identity(problem, job, self.pool.version(job.solver), self.workers)
        return known | {"instance": self.pool.instances[problem.name], "metrics": self.pool.metrics}

    def report(self, finished: int, total: int) -> None:
        if self.progress:
            self.progress(finished, total)


def carry_out(
    plan: Plan, study: Study, out: Path | None, archive: Archive | None = None
) -> Results:
    """The results of the plan's runs, in its order, with the references of the whole folder."""
    points: dict[str, bytes] = {}
    with ExitStack() as stack:
        writer = out and stack.enter_context(store.open_folder(out))
        settler = Settler(read_references(out), study.settle, study.timeout, study.force)
        stored = out and store.read_folder(out)
        bundles, order = [], list[int]()
        if stored:
            study.pool.learn_from(pc.unique(stored["dependencies"]).to_pylist())
        if writer and stored and not study.force:
            wanted = [(study.identity(*entry), entry[1]) for entry in plan]
            if rows := reusable(stored, wanted, None if study.workers else study.pool):
                known = {row: wanted[position][0] for position, row in rows.items()}
                bundles, order = [_made_current(writer, stored, known)], list(rows)
                if not study.is_tuning:
                    _say(f"Reused {len(rows):,} of {len(plan):,} runs from {out}; {_FORCE}")
        study.report(len(order), len(plan))
        missing = sorted(set(range(len(plan))) - set(order))
        asking = [(problem, settler.asking_for_point(problem, job)) for problem, job in plan]
        loose: list[pa.Table] = []
        for positions, records in stack.enter_context(closing(_make(asking, missing, study))):
            for position, record in zip(positions, records, strict=True):
                if isinstance(packed := record["point"], bytes) and packed:
                    settler.offer(record, packed)
                packed = packed if plan[position][1].save_point else b""
                record["point"] = name = store.point_name(record["id"]) if packed else ""
                if packed and isinstance(packed, bytes):
                    (writer.add_file if writer else points.__setitem__)(name, packed)
            loose.append(schema.to_table(records))
            order += positions
            if writer:
                writer.add(loose[-1])
            if sum(map(len, loose)) >= _RUNS_PER_BUNDLE or len(order) == len(plan):
                bundles.append(schema.stack(loose).combine_chunks())
                if writer and len(loose) > 1:
                    writer.add(bundles[-1], replacing=len(loose))
                loose = []
            study.report(len(order), len(plan))
        table = schema.stack(bundles).take(sorted(range(len(plan)), key=order.__getitem__))
        if writer and archive:
            archive.save(writer, table)
        current = (
            _current(store.stored_runs(out), table, out) if out and not study.is_tuning else table
        )
        from stepbench.reports.views import Results

        read_point = store.point_reader(out) if out else points.__getitem__

        def results() -> Results:
            whole = Results(with_references(current, settler.references), read_point)
            return Results(table, read_point, whole)

        before, is_changed = results(), False
        for _ in stack.enter_context(closing(settler.settle(plan, before, study.pool))):
            is_changed = True
            if writer:
                writer.add_file(FILE, encoded(settler.references))
    return results() if is_changed else before


def _make(
    plan: Plan, positions: list[int], study: Study
) -> Generator[tuple[list[int], list[Record]], None, None]:
    """The records of the runs at these positions, as they finish."""
    checkout = describe_checkout() | {"command": study.command}
    covered: list[list[int]] = []
    tasks = _tasks(plan, positions, covered, study.pool)
    with closing(study.pool.map(tasks, _import_views)) as answers:
        for task, answer in answers:
            chosen = covered[task]
            if isinstance(answer, WorkerFailed):
                answer = [_failed(answer, len(chosen))] * len(chosen)
            known = [study.identity(*plan[position]) for position in chosen]
            yield chosen, [_record(*parts) | checkout for parts in zip(known, answer, strict=True)]


def _record(known: Record, found: Record) -> Record:
    record = found | known
    record["budget_iterations"] = (known | found)["budget_iterations"]
    record["id"] = uuid.uuid4().hex[:16]
    used = json.loads(record.get("dependencies", "{}"))
    named = {Dependency.parse(name): digest for name, digest in used.items()}
    packages = {name: it.split()[0] for (kind, name), it in named.items() if kind == Kind.PACKAGE}
    record["versions"] = with_libraries(found["versions"], packages)
    if record["status"] == Status.SKIPPED:  # tried each time, and worth one row
        record["id"] = value_fingerprint(repr([key_of(record), record["message"]]))
    elif record["status"] == Status.ERROR:  # a file that was missing is no newer code
        record["dependencies"] = json.dumps({k: v for k, v in used.items() if v != ABSENT})
    return record


def _made_current(writer: store.Writer, stored: pa.Table, known: dict[int, Record]) -> pa.Table:
    """The reused rows, moved to the folder's end unless all that they say is the newest.

    They take the directions that are `known` now, which change no measurement.
    """
    from stepbench.results.history import ages

    rows, said = list(known), stored["better"].to_pylist()
    better = list(said)
    for row, record in known.items():
        better[row] = json.dumps(json.loads(said[row] or "{}") | json.loads(record["better"]))
    stored = schema.with_columns(stored, better=better)
    own = [name for name in ("metrics", "better") if any(it[name] != "{}" for it in known.values())]
    runs = stored.select(["problem", "fingerprint", "target", *own]).to_pandas()
    is_newest = runs.groupby("problem").transform("last").eq(runs.drop(columns="problem"))
    if better != said or ages(stored)[rows].any() or not is_newest.iloc[rows].all(axis=None):
        writer.add(stored.take(sorted(rows)))
    return stored.take(rows)


def _current(stored: pa.Table, own: pa.Table, folder: Path) -> pa.Table:
    """The folder's current runs of the study's problems."""
    from stepbench.results.history import view

    runs = view(stored.filter(pc.is_in(stored["problem"], pc.unique(own["problem"]))), True)
    old = runs.filter(runs["superseded"])
    if len(old):
        _say(
            f"{folder} also keeps {len(old):,} superseded runs of these problems; "
            "`stepbench runs` lists them."
        )
    mine = old.filter(pc.is_in(old["id"], own["id"].combine_chunks()))
    if set(mine["status"].to_pylist()) & set(SUCCESSES):
        _say("A file that these runs use has changed during the study: run it again.")
    return runs.filter(pc.invert(runs["superseded"]))


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _import_views() -> None:
    """pandas takes as long to import as a small study takes to run."""
    for module in ("stepbench.reports.views", "stepbench.reports.tables"):
        import_module(module)


def _tasks(
    plan: Plan, positions: list[int], covered: list[list[int]], sources: Sources
) -> Iterator[Task]:
    """Numbered tasks. The positions that each stands for are appended to `covered`."""
    for _, same in groupby(positions, key=lambda position: id(plan[position][0])):
        jobs = {position: plan[position][1] for position in same}
        problem = plan[min(jobs)][0]
        pickled = pickling.dumps(problem)
        for chosen, work in in_batches(problem, jobs):
            covered.append(chosen)
            watched = sources.watched(work, problem, [jobs[at].solver for at in chosen])
            yield Task(len(covered) - 1, pickling.dumps(watched), pickled)


def _failed(failure: WorkerFailed, runs: int) -> Record:
    message = failure.message + (f", in a batch of {runs:,} runs" if runs > 1 else "")
    return outcome(Run(status=failure.status, message=message)) | cast(Record, failure.machine)
