"""Carry one point on with `auto`, off the clock, until little is left to gain."""

import math
from contextlib import closing
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

import numpy as np

from stepbench.catalog.trials import prepare
from stepbench.core.backend import NUMPY, Backend
from stepbench.core.points import Point, arrays_of
from stepbench.core.status import FEASIBLE
from stepbench.measure.referee import host_point, judge, referees_copy
from stepbench.measure.stepping import Stepper, Trial
from stepbench.protocols.problem import Problem, data_size
from stepbench.results.tails import ROUNDING, SMALL_SHARE, remaining_fall
from stepbench.study.jobs import Job

# Well within what a table will ask, since other seeds start from other values.
_AIM = SMALL_SHARE / 5
_LEAST_ITERATIONS = 32
# A small problem is cheap to take further, for finer targets: this many entries of points, where
# an iteration costs as much as so many whatever its size. A count, unlike a time, repeats.
_SPARE_ENTRIES, _ENTRIES_PER_ITERATION = 10**6, 2000
# With less data, a GPU's launches take longer than the host's products.
_WORTH_A_DEVICE = 4 * 10**6


class Rest(NamedTuple):
    """The lowest feasible objective on the way, and how much further it may fall."""

    value: float
    remaining: float


def _backend(run: Trial) -> Backend:
    """Where to carry that run on, in float64."""
    is_large = data_size(run.problem) >= _WORTH_A_DEVICE
    on_device = is_large and run.backend.name != "numpy" and run.problem.measures_on_backend
    return type(run.backend)("float64") if on_device else NUMPY


@dataclass(frozen=True)
class CarryOn:
    """A worker's job: go on from where a run ended, for at most so many seconds.

    Without its final `point`, the run is made again as far as `iteration`.
    """

    run: Job
    iteration: int
    seconds: float
    point: Point | None = None

    @np.errstate(all="ignore")
    def __call__(self, problem: Problem) -> Rest:
        first, point = self.run.trial(problem), self.point
        if point is None:
            with closing(first.after(self.iteration)) as again:
                point = host_point(again.point, first.start, first.backend)
        trial = prepare(problem, "auto", seed=self.run.seed, start=point, backend=_backend(first))
        trial.warm_up()
        with closing(trial.begin()) as stepper:
            return self._follow(stepper, judge(first.problem, first.start))

    def _follow(self, stepper: Stepper, start: dict[str, float]) -> Rest:
        trial, deadline = stepper.trial, monotonic() + self.seconds
        size = sum(array.size for array in arrays_of(trial.start))
        ample = max(_LEAST_ITERATIONS, _SPARE_ENTRIES // (size + _ENTRIES_PER_ITERATION))
        counts, values, floors, share = [], [], [], math.inf
        rest, referee = Rest(math.inf, math.inf), referees_copy(trial.problem, trial.backend)
        while True:
            found = judge(referee, host_point(stepper.point, trial.start, trial.backend))
            if not (math.isfinite(found["objective"]) and found["infeasibility"] <= FEASIBLE):
                return rest._replace(remaining=math.inf)
            counts.append(count := stepper.iteration)
            values.append(found["objective"])
            share = min(share, found["stationarity"] / (start["stationarity"] or 1.0))
            rest = Rest(min(values), remaining_fall(counts, values, share, stepper.finished))
            if math.isfinite(rest.remaining):
                floors.append(rest.value - rest.remaining)
            room = start["objective"] - rest.value
            aim = _AIM * trial.problem.target if count >= ample else ROUNDING
            is_done = count >= _LEAST_ITERATIONS and rest.remaining <= aim * room
            if is_done or stepper.finished:
                return rest
            if (left := deadline + stepper.meter.clock.reading.lost - monotonic()) <= 0:
                # An uneven descent has no estimate at times: the last that still holds stands in.
                held = [floor for floor in floors if floor <= rest.value]
                return rest._replace(remaining=rest.value - held[-1]) if held else rest
            try:
                stepper.advance(max(4, math.ceil(1.25 * count)), stepper.seconds + left)
            except Exception:  # a user's objective may raise anywhere; what was found still holds
                return rest._replace(remaining=math.inf)
