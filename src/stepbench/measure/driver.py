"""One run, from the start to a status. The driver owns stopping and the trace."""

from __future__ import annotations

import math
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from stepbench.core.errors import Unsupported
from stepbench.core.points import Point
from stepbench.core.rounding import require_in_range
from stepbench.core.status import FEASIBLE, Status
from stepbench.measure.budget import Budget, between, next_checkpoint
from stepbench.measure.memory import MemoryMeter, freeze_imports, peak_of
from stepbench.measure.own_columns import complaints
from stepbench.measure.recorder import Recorder
from stepbench.measure.referee import WrongPoint, has_blown_up
from stepbench.measure.refinement import known_reference, refinements
from stepbench.measure.stepping import Stepper, Trial

if TYPE_CHECKING:
    import pandas as pd

# A budget in seconds is spent once no more than this share of it is left.
_LEFT_OVER = 1e-3
# Above this many bytes, tracing would add nothing to what the resident pages show.
_WORTH_TRACING = 2**24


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
    lost_seconds : float
        Time for which other processes kept the solver from a core.
    memory : float
        The most bytes that the solver held at once. Only a study measures it.
    why_no_seconds, why_no_memory : str
        Why these are NaN, if they could not be measured.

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
    rows: Sequence[dict[str, float]] = field(default_factory=list, repr=False)
    iteration_limit: int | None = field(default=None, repr=False)
    lost_seconds: float = field(default=math.nan, repr=False)
    memory: float = field(default=math.nan, repr=False)
    why_no_seconds: str = field(default="", repr=False)
    why_no_memory: str = field(default="", repr=False)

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
def drive(trial: Trial, budget: Budget, stops: Sequence[int] | None = None) -> Run:
    """Warm up, then run and judge at each of `stops`: by default, the usual checkpoints."""
    trial.warm_up(math.inf if budget.iterations is None else budget.iterations)
    stepper = trial.begin()
    try:
        run = _run(stepper, budget, stops)
    finally:
        stepper.close(keep_logs=not trial.is_isolated)
    meter, iterations = stepper.meter, stepper.iteration
    del stepper  # with its copy of the data, whose place the next one takes
    if meter.memory and run.status not in (Status.SKIPPED, Status.ERROR):
        if meter.has_missed_a_child:  # which is sampled from the start this time
            return drive(trial, budget, stops)
        run.memory = meter.memory.peak
        if math.isnan(run.memory):
            run.why_no_memory = "this system does not report the peak of a process"
        elif run.memory < _WORTH_TRACING or trial.backend.name != "numpy":
            run.memory = peak_of(trial.early_peak_memory(iterations), run.memory)
            if math.isnan(run.memory):
                run.why_no_memory = "it is below 2.5 MiB and cannot be traced, as with JAX"
    return run


def _run(stepper: Stepper, budget: Budget, stops: Sequence[int] | None) -> Run:
    trial = stepper.trial
    limit = budget.iteration_limit(trial.problem, epoch := trial.epoch)
    if epoch is None and budget.is_default:
        stepper.allowance = limit
    recorder = Recorder(stepper, budget.tolerance)
    failure: BaseException | None = None
    try:
        require_in_range(trial.problem, trial.backend)
        if 0 < limit < trial.least_iterations:
            raise Unsupported(f"needs a budget of at least one epoch, {epoch:,} iterations")
        recorder.note(on_grid=True)
        # The referee loads what it keeps before memory is measured, but fills no solver's cache.
        recorder.judge_held()
        stepper.state.restore()
        if trial.is_isolated:
            freeze_imports(len(sys.modules))
            stepper.meter.memory = MemoryMeter(trial.helpers, trial.backend)
        schedule = _stops(stepper, budget) if stops is None else ((n, True) for n in stops)
        for stop, on_grid in schedule:
            if recorder.verdict or not _go_to(stop, on_grid, stepper, recorder, budget.time_limit):
                break
    except (Exception, SystemExit) as error:
        failure = error
        # Libraries raise on NaN, which is then the symptom and not the cause.
        with suppress(Exception):
            if stepper.seconds <= budget.time_limit:
                recorder.note()
    try:
        recorder.judge_held()
    except Exception as error:  # the user's own objective can raise
        failure = error
    limit = budget.iteration_limit(trial.problem, stepper.epoch)
    if stepper.has_spent_allowance and recorder.rows:
        limit = int(recorder.rows[-1]["iteration"])
    doubt = stepper.work.doubt(trial.problem, stepper.problem)
    message = "; ".join(filter(None, [stepper.private.note, stepper.work.why_unknown(), doubt]))
    run = Run(recorder.point, message=message, rows=recorder.rows, iteration_limit=limit)
    if isinstance(failure, WrongPoint):
        failure = WrongPoint(f"wrong point at iteration {stepper.iteration}: {failure}")
    if len(run.rows) == 1 and stepper.seconds > budget.time_limit:
        run.message = f"its first iteration ended after {stepper.seconds:.2g} s, past the budget"
    if trial.solver.is_black_box and stops is None and not failure:
        _refine(stepper, recorder, budget.time_limit)
    run.lost_seconds = recorder.finish()
    if any(math.isnan(row["seconds"]) for row in run.rows):
        run.why_no_seconds = "other processes disturbed it too much"
    conclude(run, trial, recorder.verdict, failure)
    recorder.convergence.note_stall(run)
    run.message = "; ".join(filter(None, [run.message, *complaints(recorder.metric_errors)]))
    return run


def _stops(stepper: Stepper, budget: Budget) -> Iterator[tuple[int, bool]]:
    """The checkpoints, each with whether it is on the grid that all runs share."""
    stop = 0
    while stop < (last := budget.iteration_limit(stepper.trial.problem, stepper.epoch)):
        before, stop = stop, min(next_checkpoint(stop, stepper.epoch or 1), last)
        if not stepper.trial.solver.is_black_box:
            yield from ((iteration, False) for iteration in between(before, stop))
        yield stop, True


def _go_to(stop: int, on_grid: bool, stepper: Stepper, recorder: Recorder, seconds: float) -> bool:
    """Advance, and note what comes within the budget of `seconds`. False if the run is over."""
    before, is_black_box = stepper.iteration, stepper.trial.solver.is_black_box
    while True:
        # A point that is overwritten after the budget is lost, so the end is neared by halves.
        stepper.advance(stop, (stepper.seconds + seconds) / 2)
        is_overdrawn = is_black_box and before and stepper.spent > stepper.allowance
        if stepper.seconds > seconds or is_overdrawn:
            break
        has_arrived = is_black_box or stepper.iteration >= stop
        recorder.note(on_grid=on_grid and has_arrived)
        is_over = stepper.finished or stepper.seconds >= seconds * (1 - _LEFT_OVER)
        if is_over or has_arrived or recorder.verdict:
            return not is_over
    if is_black_box and on_grid:
        unit = stepper.trial.least_iterations
        for count in between(before // unit, stop // unit):
            if not _go_to(count * unit, False, stepper, recorder, seconds):
                break
    return False


def _refine(stepper: Stepper, recorder: Recorder, seconds: float) -> None:
    trial = stepper.trial
    with suppress(Exception, SystemExit):  # the rows that it has stay true
        target, reference = trial.problem.target, known_reference(trial.problem, trial.seed)
        for iteration in refinements(recorder.rows, target, reference, trial.least_iterations):
            stepper.advance(iteration)
            if stepper.seconds <= seconds:
                recorder.insert()


def _traceback_of(failure: BaseException) -> str:
    """From the first frame that is not the driver's, if there is one."""
    frames = failure.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(failure), failure, frames))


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
        run.traceback = _traceback_of(failure)
    elif has_blown_up(trial.start, run.rows[0]["objective"], run.point, last["objective"]):
        run.status, run.message = Status.DIVERGED, f"the objective grew to {last['objective']:.2g}"
    elif not last["infeasibility"] <= FEASIBLE:
        reason = f"the last point is outside the constraint set by {last['infeasibility']:.2g}"
        run.status, run.message = Status.INFEASIBLE, "; ".join(filter(None, [reason, run.message]))
    elif verdict:
        run.status = verdict
