"""A run as a unit of work: what a worker is sent, and the record that comes back."""

from dataclasses import dataclass, field, replace

from stepbench.catalog.trials import prepare
from stepbench.core.backend_choice import get_backend
from stepbench.core.solvers import Solver
from stepbench.measure.budget import Budget
from stepbench.measure.driver import Run, drive
from stepbench.measure.own_columns import Better, Metrics
from stepbench.measure.stepping import Trial
from stepbench.protocols.problem import Problem
from stepbench.results.record import Record
from stepbench.study.records import details_of, record_of
from stepbench.study.starts import GivenStart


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
    metrics: Metrics = field(default_factory=dict)
    better: Better = field(default_factory=dict)
    start: GivenStart = field(default_factory=GivenStart)

    def __call__(self, problem: Problem) -> list[Record]:
        trial = replace(self.trial(problem), is_isolated=True)
        run = drive(trial, self.budget)
        return [self.record(trial.problem, run) | {"details": details_of(trial, run.visits)}]

    def trial(self, problem: Problem) -> Trial:
        backend, start = get_backend(self.backend, self.dtype), self.start.point
        trial = prepare(problem, self.solver, start=start, seed=self.seed, backend=backend)
        return replace(trial, metrics=self.metrics)

    def record(self, problem: Problem, run: Run) -> Record:
        return record_of(problem, run, self.budget, self.save_point, self.backend)
