"""Many runs on one linear model, from their starts to their statuses, in shared launches."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from stepbench.core.points import Array
from stepbench.core.rounding import require_in_range
from stepbench.core.status import MEASURES
from stepbench.core.visits import side_by_side
from stepbench.measure.budget import Budget, between, checkpoints
from stepbench.measure.convergence import Convergence
from stepbench.measure.driver import Run, conclude
from stepbench.measure.own_columns import complaints, measured
from stepbench.measure.stepping import GeneratorStepper, Trial
from stepbench.protocols.batches import Batchable
from stepbench.results.packed_trace import PackedTraces

# The referee takes so many points at once that each of its arrays has about this many entries.
_JUDGED_ENTRIES = 2**24
_BATCHED = "it ran in a batch"


def batchable_of(trial: Trial, problem: Any) -> Any:
    """What the solver makes of its options. It is asked once for all seeds, so it gets no `rng`."""
    return trial.solver.function(problem, trial.start, None, **trial.solver.options)


class _BatchStepper(GeneratorStepper):
    """Its point has a row per trial."""

    def __init__(self, trials: Sequence[Trial], threads: int) -> None:
        self._trials, self._threads = trials, threads
        super().__init__(trials[0])
        self.point = self.trial.backend.asarray(np.stack([trial.start for trial in trials]))
        self.keep(np.arange(len(trials)))

    def _supply(self) -> dict[str, Any]:
        """All runs take as many visits, so one count serves them."""
        by_seed = {trial.seed: trial for trial in self._trials}
        columns = {seed: column for column, seed in enumerate(by_seed)}
        self._pairs = np.array([(run, columns[t.seed]) for run, t in enumerate(self._trials)])
        visits = side_by_side([trial.visits() for trial in by_seed.values()], self._threads)
        linear: Any = self.private
        self._run_loop = partial(linear.run_loop)
        return self.work.drawing(visits) | {"run_loop": self._run_loop}

    def keep(self, runs: Array) -> None:
        """From now on, move only these runs, each on its column of the visits."""
        self._run_loop.keywords["active_runs"] = self.trial.backend.asarray(self._pairs[runs])

    def _call_solver(self) -> Iterator[Array]:
        by_solver = {trial.solver: trial for trial in self._trials}
        asked: dict[Any, Batchable] = {
            solver: batchable_of(trial, self.problem) for solver, trial in by_solver.items()
        }
        settings = [asked[trial.solver].setting for trial in self._trials]
        return asked[self.trial.solver].together(self.problem, self.point, settings)


class _Referee:
    """Judges on the backend, as the host could not keep up: in float64, on data of its own."""

    def __init__(self, trial: Trial) -> None:
        self._backend = type(trial.backend)("float64")
        problem: Any = trial.problem
        self._problem = problem.on(self._backend)
        self._block = max(1, _JUDGED_ENTRIES // max(problem.data.shape))

    def judge(self, points: Array, runs: Array) -> Array:
        """A row of `MEASURES` for each of these runs; NaN if its point is not finite."""
        xp, rows, parts = self._backend.xp, self._rows(points, runs), []
        for first in range(0, len(runs), self._block):
            found = self._problem.measure_each(rows[first : min(first + self._block, len(runs)), :])
            parts.append(xp.stack([found[name] for name in MEASURES], axis=1))
        finite = xp.all(xp.isfinite(rows), axis=1, keepdims=True)
        return self._backend.to_host(xp.where(finite, xp.concat(parts), math.nan))

    def host_point(self, points: Array, run: int) -> Array:
        return self.host_points(points, np.array([run]))[0]

    def host_points(self, points: Array, runs: Array) -> Array:
        return self._backend.to_host(self._rows(points, runs))

    def _rows(self, points: Array, runs: Array) -> Array:
        xp = self._backend.xp
        return xp.astype(xp.take(points, self._backend.asarray(runs), axis=0), xp.float64)


@np.errstate(all="ignore")  # overflow is reported as a status
def drive_batch(
    trials: Sequence[Trial], budget: Budget, threads: int = 1
) -> tuple[list[Run], float]:
    """What `drive` gives for each trial, with NaN for its time; and the solvers' time together.

    The trials share their problem and backend, and their solvers are `Batchable` of one kind.
    `threads` draw the visits.
    """
    with suppress(Exception):  # compiles on throwaway state; the real batch reports any failure
        _BatchStepper(trials[:1], 1).advance(1)
    problem: Any = trials[0].problem
    limit = budget.iteration_limit(problem, problem.components)
    run = partial(Run, message=problem.note, iteration_limit=limit)
    runs = [run(why_no_seconds=_BATCHED, why_no_memory=_BATCHED) for _ in trials]
    confirmed: list[float] = []
    checks = [Convergence(problem, budget.tolerance, confirmed) for _ in trials]
    errors: list[dict[str, Exception]] = [{} for _ in trials]
    grid = [0, *checkpoints(limit, problem.components)]
    stops = sorted([*grid, *(n for ends in pairwise(grid) for n in between(*ends))])
    names = ["iteration", "seconds", *MEASURES, *problem.kinds, "on_grid", *trials[0].metrics]
    traces = PackedTraces(names, len(trials), len(stops))
    moving, seconds, failure = np.arange(len(trials)), math.nan, None
    try:
        require_in_range(problem, trials[0].backend)
        stepper, referee = _BatchStepper(trials, threads), _Referee(trials[0])
        for stop in stops:
            stepper.advance(stop)
            found = dict(zip(MEASURES, referee.judge(stepper.point, moving).T, strict=True))
            if metrics := trials[0].metrics:
                points = zip(moving, referee.host_points(stepper.point, moving), strict=True)
                own = [measured(metrics, problem, x, errors[index]) for index, x in points]
                found |= {name: np.array([row[name] for row in own]) for name in metrics}
            clock = {"iteration": stop, "seconds": math.nan, "on_grid": stop in grid}
            traces.add(moving, clock | found | stepper.work.counts())
            # No other run can end here, and they are too many to ask one by one.
            flat = budget.tolerance * traces.first(moving, "stationarity")
            may_end = (found["stationarity"] <= flat) | ~np.isfinite(found["objective"])
            verdicts = {}
            for index in moving[may_end | (stop == limit)].tolist():
                point = partial(referee.host_point, stepper.point, index)
                if (verdict := checks[index].verdict(traces.of(index), point)) or stop == limit:
                    verdicts[index] = verdict
            if verdicts:
                traces.amend(ended := np.array(list(verdicts)), "on_grid", 1.0)
                last = referee.host_points(stepper.point, ended)
                for index, x in zip(verdicts, last, strict=True):
                    runs[index].point, runs[index].rows = x, traces.of(index)
                    conclude(runs[index], trials[index], verdicts[index])
                    checks[index].note_stall(runs[index])
                moving = np.setdiff1d(moving, ended)
                if not len(moving):
                    break
                stepper.keep(moving)
        seconds = stepper.seconds
    except Exception as error:
        failure = error
    for index in moving.tolist():
        runs[index].rows = traces.of(index)
        conclude(runs[index], trials[index], None, failure)
    for done, failed in zip(runs, errors, strict=True):
        done.message = "; ".join(filter(None, [done.message, *complaints(failed)]))
    return runs, seconds
