"""One run, from the start to a status. The driver owns stopping and the trace."""

from __future__ import annotations

import math
import traceback
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from stepbench import catalog
from stepbench.backend import NUMPY, Backend, get_backend
from stepbench.budget import Budget, checkpoints
from stepbench.errors import InputError, Unsupported
from stepbench.options import Natural, checked
from stepbench.points import Point
from stepbench.protocols.problem import Problem
from stepbench.recorder import Recorder
from stepbench.referee import FEASIBLE, WrongPoint, has_blown_up, host_point, is_finite, judge
from stepbench.rounding import require_in_range
from stepbench.stepping import Trial, random_stream

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Run:
    """What the driver saw. `point` is the last point that the referee judged."""

    point: Point = field(default=None, repr=False)
    status: str = "budget"
    message: str = ""
    traceback: str = field(default="", repr=False)
    rows: list[dict[str, float]] = field(default_factory=list, repr=False)
    iteration_limit: int | None = field(default=None, repr=False)

    @property
    def visits(self) -> float:
        """How many it drew on a finite sum; NaN if that is unknown."""
        return self.rows[-1]["visits"] if self.rows else math.nan

    @cached_property
    def trace(self) -> pd.DataFrame:
        """A row per checkpoint: iteration, seconds, the referee's measures, work by kind."""
        import pandas as pd

        return pd.DataFrame(self.rows)


def solve(
    problem: catalog.ProblemLike,
    solver: catalog.SolverLike,
    *,
    start: Point | None = None,
    seed: int = 0,
    iterations: int | None = None,
    seconds: float | None = None,
    tolerance: float = 0.0,
    backend: str | Backend = "numpy",
    dtype: str = "float64",
) -> Run:
    """Run one solver on one problem, in this process.

    A failure of the solver is the run's `status`, not an exception.

    Parameters
    ----------
    start : defaults to the problem's start for this seed.
    iterations, seconds : budgets; with neither, the problem's iteration budget applies.
    tolerance : stop at the first checkpoint where stationarity is this share of its start.
    dtype : `float32` rounds the solver's data and start. The referee stays in float64.
    """
    budget = Budget(iterations, seconds, tolerance)
    trial = prepare(problem, solver, start=start, seed=seed, backend=backend, dtype=dtype)
    return drive(trial, budget)


def prepare(
    problem: catalog.ProblemLike,
    solver: catalog.SolverLike,
    *,
    start: Point | None = None,
    seed: int = 0,
    backend: str | Backend = "numpy",
    dtype: str = "float64",
) -> Trial:
    """The trial that these arguments describe. Its problem's `note` says if the start was moved."""
    solver, backend = catalog.solver(solver), get_backend(backend, dtype)
    seed = checked("seed", seed, Natural)
    problem = catalog.problem(problem).for_seed(seed)
    point = problem.start(random_stream(seed, "start"))
    if start is not None:
        point, note = _given_start(problem, start, like=point)
        problem = problem if note == problem.note else problem.changed(note=note)
    return Trial(problem, solver, point, seed, backend)


def _given_start(problem: Problem, start: Point, like: Point) -> tuple[Point, str]:
    try:
        point = host_point(start, like, NUMPY)
    except WrongPoint as error:
        raise InputError(f"wrong start for {problem.name}: {error}") from None
    if not is_finite(point):
        raise InputError("the start holds NaN or infinity")
    try:
        if judge(problem, point)["infeasibility"] <= FEASIBLE:
            return point, ""
    except Exception:  # the run meets this again, and reports it
        return point, ""
    if not hasattr(problem, "project"):
        raise InputError(f"the start is infeasible, and {problem.name} offers no projection")
    return problem.project(point), "the start was infeasible, and was projected"


@np.errstate(all="ignore")  # overflow is reported as a status
def drive(trial: Trial, budget: Budget, stops: Iterable[int] | None = None) -> Run:
    """Warm up, then run and judge at each of `stops`: by default, the shared checkpoints."""
    epoch = trial.warm_up(math.inf if budget.iterations is None else budget.iterations)
    limit = budget.iteration_limit(trial.problem, epoch)
    stepper = trial.begin()
    recorder = Recorder(stepper, budget.tolerance)
    failure: BaseException | None = None
    try:
        require_in_range(trial.problem, trial.backend)
        if 0 < limit < trial.least_iterations:
            raise Unsupported(f"needs a budget of at least one epoch, {epoch:,} iterations")
        recorder.note()
        for stop in checkpoints(limit, epoch) if stops is None else stops:
            stepper.advance(stop, budget.time_limit)
            recorder.note()
            if recorder.verdict or stepper.finished or stepper.seconds >= budget.time_limit:
                break
    except (Exception, SystemExit) as error:
        failure = error
        # Libraries raise on NaN, which is then the symptom and not the cause.
        with suppress(Exception):
            recorder.note()
    try:
        recorder.judge_held()
    except Exception as error:  # the user's own objective can raise
        failure = error
    run = Run(recorder.point, message=trial.problem.note, rows=recorder.rows, iteration_limit=limit)
    if isinstance(failure, WrongPoint):
        failure = WrongPoint(f"wrong point at iteration {stepper.iteration}: {failure}")
    conclude(run, trial, recorder.verdict, failure)
    return run


def conclude(run: Run, trial: Trial, verdict: str, failure: BaseException | None = None) -> None:
    """Give a run that has ended its status and message."""
    last = run.rows[-1] if run.rows else {}
    if verdict == "diverged":
        run.status, run.message = "diverged", f"not finite at iteration {last['iteration']}"
    elif isinstance(failure, FloatingPointError):
        run.status, run.message = "diverged", str(failure)
    elif isinstance(failure, Unsupported):
        run.status, run.message = "skipped", f"{trial.solver.method} {failure}"
    elif isinstance(failure, WrongPoint):
        run.status, run.message = "error", str(failure)
    elif failure:
        run.status, run.message = "error", f"{type(failure).__name__}: {failure}"
        run.traceback = "".join(traceback.format_exception(failure))
    elif has_blown_up(trial.start, run.rows[0]["objective"], run.point, last["objective"]):
        run.status, run.message = "diverged", f"the objective grew to {last['objective']:.2g}"
    elif not last["infeasibility"] <= FEASIBLE:
        run.status = "infeasible"
        run.message = f"the last point is outside the constraint set by {last['infeasibility']:.2g}"
    elif verdict:
        run.status = "converged"
