"""A run as a unit of work: what a worker is sent, and the record that comes back."""

import json
import math
from dataclasses import dataclass
from typing import Any

from stepbench.catalog.trials import prepare
from stepbench.core.backend_choice import get_backend
from stepbench.core.solvers import Solver
from stepbench.core.specs import format_value
from stepbench.core.status import KINDS, MEASURES, SUCCESSES
from stepbench.measure.budget import Budget
from stepbench.measure.driver import Run, drive
from stepbench.measure.stepping import Trial
from stepbench.protocols.problem import Problem
from stepbench.results.provenance import describe_machine
from stepbench.results.saved_points import pack_point
from stepbench.results.store import Record


@dataclass(frozen=True)
class Job:
    """A run, less its problem, which is large and travels once to each worker."""

    solver: Solver
    seed: int
    budget: Budget
    backend: str
    threads: int
    save_point: bool = False
    #: JSON: what tuning chose, if it did.
    tuned: str = ""
    dtype: str = "float64"
    #: Whether it may share its launches, and so its time, with other runs.
    batched: bool = False

    def __call__(self, problem: Problem) -> list[Record]:
        trial = self.trial(problem)
        run = drive(trial, self.budget)
        record = self.record(trial.problem, run) | {"details": details_of(trial, run.visits)}
        if run.status in SUCCESSES:
            record["memory"] = trial.early_peak_memory(int(run.rows[-1]["iteration"]))
        return [record]

    def trial(self, problem: Problem) -> Trial:
        backend = get_backend(self.backend, self.dtype)
        return prepare(problem, self.solver, seed=self.seed, backend=backend)

    def record(self, problem: Problem, run: Run) -> Record:
        """The run's outcome, with its budget and, if it is wanted, its point."""
        record = outcome(run)
        if self.budget.seconds is None and run.status != "skipped":
            # On a finite sum, the default depends on whether the solver samples.
            record["budget_iterations"] = _number(run.iteration_limit)
        if self.save_point and run.status not in ("skipped", "error"):
            record["point"] = pack_point(run.point, problem.block_labels())
        return record

    def identity(self, problem: Problem) -> Record:
        """The columns that are known before the run."""
        budget = self.budget
        iterations = (
            problem.iterations if budget.iterations is budget.seconds is None else budget.iterations
        )
        settings = (
            iterations,
            budget.seconds,
            budget.tolerance,
            self.backend,
            self.dtype,
            self.threads,
            self.tuned,
        )
        return {
            "problem": problem.name,
            "solver": self.solver.name,
            "seed": self.seed,
            "variant": problem.variant(self.seed),
            "method": self.solver.method,
            "problem_options": _as_json(dict(problem.options)),
            "solver_options": _as_json(self.solver.options),
            "target": problem.target,
            "optimum": _number(problem.optimum),
            "budget_iterations": _number(iterations),
            "budget_seconds": _number(budget.seconds),
            "tolerance": budget.tolerance,
            "backend": self.backend,
            "dtype": self.dtype,
            "threads": self.threads,
            "tuned": self.tuned,
            "fingerprint": problem.fingerprint,
            "version": "/".join(map(str, [self.solver.fingerprint, problem.target, *settings])),
        }


def outcome(run: Run) -> Record:
    """The columns that a run decides. One that left no trace has NaN for every number."""
    unknown = dict.fromkeys(["iteration", "seconds", *MEASURES, *KINDS], math.nan)
    last = unknown | (run.rows[-1] if run.rows and run.status != "skipped" else {})
    return {
        "status": run.status,
        "message": run.message,
        "iterations": last.pop("iteration"),
        **last,
        "memory": math.nan,
        "shared_seconds": math.nan,
        "details": "{}",
        "point": b"",
        "traceback": run.traceback,
        **describe_machine(),
        "trace": [] if run.status == "skipped" else run.rows,
    }


def details_of(trial: Trial, visits: float) -> str:
    """The problem's details as JSON; on a graph, with how often each node was visited."""
    details = trial.problem.details()
    if "edges" in details and visits > 0:
        tally = trial.visits().tally(int(visits), details["components"])
        details = details | {"visits": tally.tolist()}
    return json.dumps(details)


def _number(value: float | None) -> float:
    return math.nan if value is None else float(value)


def _as_json(options: Any) -> str:
    plain = {
        k: v if isinstance(v, int | float | str) else format_value(v) for k, v in options.items()
    }
    return json.dumps(plain, sort_keys=True)
