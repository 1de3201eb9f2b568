"""One run, from the start to a status. The driver owns stopping and the trace."""

from __future__ import annotations

import math
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from stepbench.core.errors import Unsupported
from stepbench.core.points import Point
from stepbench.core.rounding import require_in_range
from stepbench.core.status import FEASIBLE, Status
from stepbench.measure.budget import Budget, next_checkpoint
from stepbench.measure.recorder import Recorder
from stepbench.measure.referee import WrongPoint, has_blown_up
from stepbench.measure.stepping import Stepper, Trial

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Run:
    """One solver's run on one problem, as `stepbench.solve` returns it.

    Attributes
    ----------
    point : array or Blocks
        The last point that the referee judged.
    status : str
        How it ended, such as `converged`, `budget` or `error`.
    message, traceback : str
        Why it ended so, and where the solver raised.
    rows : list of dict
        A row for each checkpoint. `trace` has them as a DataFrame.
    iteration_limit : int
        The budget, in this solver's iterations.

    Examples
    --------
    >>> import stepbench as sb
    >>> run = sb.solve("rosenbrock", "trust-region", iterations=3)
    >>> run.status, list(run.trace.iteration)
    ('budget', [0, 1, 2, 3])
    """

    point: Point = field(default=None, repr=False)
    status: str = Status.BUDGET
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


@np.errstate(all="ignore")  # overflow is reported as a status
def drive(trial: Trial, budget: Budget, stops: Iterable[int] | None = None) -> Run:
    """Warm up, then run and judge at each of `stops`: by default, the shared checkpoints."""
    trial.warm_up(math.inf if budget.iterations is None else budget.iterations)
    epoch, stepper = trial.epoch, trial.begin()
    limit = budget.iteration_limit(trial.problem, epoch)
    if epoch is None and budget.is_default:
        stepper.allowance = limit
    recorder = Recorder(stepper, budget.tolerance)
    failure: BaseException | None = None
    try:
        require_in_range(trial.problem, trial.backend)
        if 0 < limit < trial.least_iterations:
            raise Unsupported(f"needs a budget of at least one epoch, {epoch:,} iterations")
        recorder.note()
        for stop in _stops(stepper, limit, epoch) if stops is None else stops:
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
    if stepper.spent >= stepper.allowance:
        limit = stepper.iteration
    run = Run(recorder.point, message=trial.problem.note, rows=recorder.rows, iteration_limit=limit)
    if isinstance(failure, WrongPoint):
        failure = WrongPoint(f"wrong point at iteration {stepper.iteration}: {failure}")
    conclude(run, trial, recorder.verdict, failure)
    return run


def _stops(stepper: Stepper, last: int, epoch: int | None) -> Iterator[int]:
    """The checkpoints. A solver that declares no epoch has that of its visits, if it draws any."""
    stop = 0
    while stop < last:
        length = epoch or (stepper.trial.problem.epoch if stepper.work.calls["visits"] else 1)
        yield (stop := min(next_checkpoint(stop, length), last))


def conclude(
    run: Run, trial: Trial, verdict: Status | None, failure: BaseException | None = None
) -> None:
    """Give a run that has ended its status and message."""
    last = run.rows[-1] if run.rows else {}
    if verdict == Status.DIVERGED:
        run.status, run.message = Status.DIVERGED, f"not finite at iteration {last['iteration']}"
    elif isinstance(failure, FloatingPointError):
        run.status, run.message = Status.DIVERGED, str(failure)
    elif isinstance(failure, Unsupported):
        run.status, run.message = Status.SKIPPED, f"{trial.solver.method} {failure}"
    elif isinstance(failure, WrongPoint):
        run.status, run.message = Status.ERROR, str(failure)
    elif failure:
        run.status, run.message = Status.ERROR, f"{type(failure).__name__}: {failure}"
        run.traceback = "".join(traceback.format_exception(failure))
    elif has_blown_up(trial.start, run.rows[0]["objective"], run.point, last["objective"]):
        run.status, run.message = Status.DIVERGED, f"the objective grew to {last['objective']:.2g}"
    elif not last["infeasibility"] <= FEASIBLE:
        run.status = Status.INFEASIBLE
        run.message = f"the last point is outside the constraint set by {last['infeasibility']:.2g}"
    elif verdict:
        run.status = verdict
