"""Turn a run's checkpoints into the rows of its trace."""

import math
from bisect import insort
from functools import cached_property
from itertools import chain

import numpy as np

from stepbench.core.points import Point, arrays_of, map_point
from stepbench.core.status import Status
from stepbench.measure.clock import Reading
from stepbench.measure.convergence import Convergence
from stepbench.measure.own_columns import logged, measured
from stepbench.measure.referee import host_point, is_finite, judge_iterate, referees_copy
from stepbench.measure.stepping import Stepper
from stepbench.protocols.problem import Problem, data_size

# The referee pushes the solver's data out of the processor's cache, which then shows on the
# solver's clock. So points are held back and judged several at a time.
# They take at most half the memory that the data does, within these bounds.
_MOST_HELD_POINTS = 20
_HELD_BYTES = (2**23, 2**24)


class Recorder:
    """`rows` and `point` cover what has been judged; `verdict` is set once the run must end."""

    def __init__(self, stepper: Stepper, tolerance: float) -> None:
        self.rows: list[dict[str, float]] = []
        self.point: Point = None
        self.verdict: Status | None = None
        self._stepper, self.convergence = stepper, Convergence(stepper.trial.problem, tolerance)
        self._held: list[tuple[Point, int, dict[str, float]]] = []
        self._readings: dict[int, Reading] = {}
        self._on_grid: set[int] = set()
        self.metric_errors: dict[str, Exception] = {}
        start = stepper.trial.start
        size = sum(array.nbytes for array in arrays_of(start))
        room = min(max(8 * data_size(stepper.trial.problem) // 2, _HELD_BYTES[0]), _HELD_BYTES[1])
        # Made now, so that they are not taken for the solver's memory.
        self._shelves = [
            map_point(lambda array: np.full(array.shape, math.nan), start)
            for _ in range(0 if tolerance else min(_MOST_HELD_POINTS, room // size) - 1)
        ]

    def note(self, *, on_grid: bool = False) -> None:
        """Copy the solver's point, clock and counts as they are now."""
        stepper = self._stepper
        if on_grid:
            self._on_grid.add(stepper.iteration)
        if stepper.iteration in self._readings:
            return
        point, iteration, counts = self._read()
        if len(self._held) < len(self._shelves) and is_finite(point):
            shelf = self._shelves[len(self._held)]
            for place, array in zip(arrays_of(shelf), arrays_of(point), strict=True):
                place[...] = array
            self._held.append((shelf, iteration, counts))
        else:
            self._held.append((point, iteration, counts))
            self.judge_held()

    def judge_held(self) -> None:
        while self._held and not self.verdict:
            self.point, row = self._judge(*self._held[0])
            self.rows.append(row)
            del self._held[0]
            self.verdict = self.convergence.verdict(self.rows, lambda: self.point)

    def insert(self) -> None:
        """Add a row for a black box that was called again, for fewer iterations than its last."""
        row = self._judge(*self._read())[1]
        if math.isfinite(row["objective"]):
            insort(self.rows, row, key=lambda row: row["iteration"])

    def finish(self) -> float:
        """Complete the rows. Returns the seconds that the last of them had lost to others."""
        readings = [self._readings[int(row["iteration"])] for row in self.rows]
        clock = self._stepper.meter.clock
        # A solver may log late, and a point that is not finite has none of the problem's extras.
        names = dict.fromkeys(chain.from_iterable(self.rows))
        for row, seconds in zip(self.rows, clock.sound_seconds(readings), strict=True):
            on_grid = row["iteration"] in self._on_grid or row is self.rows[-1]
            row.update(seconds=seconds, on_grid=float(on_grid))
            row.update({name: math.nan for name in names if name not in row})
        return readings[-1].lost if readings else math.nan

    @cached_property
    def _referee(self) -> Problem:
        return referees_copy(self._stepper.trial.problem, self._stepper.trial.backend)

    def _read(self) -> tuple[Point, int, dict[str, float]]:
        stepper, trial = self._stepper, self._stepper.trial
        point = host_point(stepper.point, trial.start, trial.backend)
        own = logged(stepper.private, self.rows[0] if self.rows else ())
        self._readings[stepper.iteration] = stepper.meter.clock.reading
        return point, stepper.iteration, stepper.work.counts() | own

    def _judge(
        self, point: Point, iteration: int, counts: dict[str, float]
    ) -> tuple[Point, dict[str, float]]:
        trial = self._stepper.trial
        if any(point is shelf for shelf in self._shelves):
            point = point.copy()
        point, measures = judge_iterate(self._referee, point, trial.backend)
        measures |= measured(trial.metrics, trial.problem, point, self.metric_errors)
        clock = {"iteration": iteration, "seconds": self._readings[iteration].seconds}
        return point, clock | measures | counts
