"""What a run is before it is made, and which stored runs can stand for those of a plan."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from stepbench.core.specs import format_value
from stepbench.core.status import BROKEN
from stepbench.measure.own_columns import directions
from stepbench.protocols.problem import Problem
from stepbench.results.record import SETTINGS, Record
from stepbench.study.dependence.uses import Use, unchanged
from stepbench.study.jobs import Job
from stepbench.study.records import machine_for
from stepbench.study.workers.pools import Pool

_KEY = (
    "problem",
    "solver",
    "seed",
    "fingerprint",
    "version",
    "solver_options",
    "target",
    *SETTINGS,
)


def identity(problem: Problem, job: Job, version: str, workers: int) -> Record:
    """The columns that are known before the run. On a cluster, `workers` is 0."""
    budget = job.budget
    iterations = _number(problem.iterations if budget.is_default else budget.iterations)
    record: Record = {
        "problem": problem.name,
        "solver": job.solver.name,
        "seed": job.seed,
        "variant": problem.variant(job.seed),
        "family": problem.family or type(problem).__name__,
        "method": job.solver.method,
        "problem_options": _as_json(dict(problem.options)),
        "solver_options": _as_json(job.solver.options),
        "target": problem.target,
        "optimum": _number(problem.optimum),
        "asked_iterations": iterations,
        "budget_iterations": iterations,
        "default_budget": budget.is_default and problem.epoch > 1,
        "budget_seconds": _number(budget.seconds),
        "tolerance": budget.tolerance,
        "backend": job.backend,
        "dtype": job.dtype,
        "threads": job.threads,
        "jobs": workers,
        "tuned": job.tuned,
        "start": job.start.digest,
        "fingerprint": problem.fingerprint,
        "version": version,
        "kinds": list(problem.kinds),
        "better": json.dumps(directions(job.better, problem)),
    }
    return record | machine_for(job.backend) if workers else record


def key_of(run: Mapping[str, Any]) -> tuple[Any, ...]:
    """Equal for a run and its repeats."""
    skipped = () if run["jobs"] else ("machine", "processor")
    values = (run[name] for name in _KEY if name not in skipped)
    return tuple(None if value != value else value for value in values)


def reusable(
    stored: pa.Table, wanted: Sequence[tuple[Record, Job]], cluster: Pool | None
) -> dict[int, int]:
    """For each wanted run that need not be made, by its position, the newest row that serves."""
    columns = [*_KEY, "status", "point", "why_no_seconds", "dependencies", "versions", "metrics"]
    runs = stored.select(columns).to_pylist()
    rows = defaultdict(list)
    for row, run in enumerate(runs):
        if run["status"] not in BROKEN:
            rows[key_of(run)].append(row)
    candidates = [
        (position, row, Use(runs[row]["dependencies"], runs[row]["versions"] if cluster else None))
        for position, (record, job) in enumerate(wanted)
        for row in rows.get(key_of(record), ())
        if _serves(runs[row], record, job)
    ]
    holding = unchanged({use for *_, use in candidates}, cluster)
    return {position: row for position, row, use in candidates if use in holding}


def _serves(run: Mapping[str, Any], wanted: Record, job: Job) -> bool:
    """Whether it holds all that the job would give. A batch or a busy machine leaves no time."""
    has_point, has_time = bool(run["point"]), not run["why_no_seconds"]
    has_metrics = (
        json.loads(wanted["metrics"]).items() <= json.loads(run["metrics"] or "{}").items()
    )
    return (has_point or not job.save_point) and (has_time or job.batched) and has_metrics


def _number(value: float | None) -> float:
    return math.nan if value is None else float(value)


def _as_json(options: Any) -> str:
    plain = {
        k: v if isinstance(v, int | float | str) else format_value(v) for k, v in options.items()
    }
    return json.dumps(plain, sort_keys=True)
