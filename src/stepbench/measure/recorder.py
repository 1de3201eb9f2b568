"""Turn a run's checkpoints into the rows of its trace."""

import math

from stepbench.core.points import Point, arrays_of
from stepbench.core.status import Status
from stepbench.measure.referee import has_converged, host_point, is_finite, judge_iterate
from stepbench.measure.stepping import Stepper
from stepbench.protocols.problem import Problem

# The referee pushes the solver's data out of the processor's cache, which then shows on the
# solver's clock. So points are held back and judged several at a time.
# They take at most half the memory that the data does, within these bounds.
_MOST_HELD_POINTS = 20
_HELD_BYTES = (2**18, 2**24)


class Recorder:
    """`rows` and `point` cover what has been judged; `verdict` is set once the run must end."""

    def __init__(self, stepper: Stepper, tolerance: float) -> None:
        self.rows: list[dict[str, float]] = []
        self.point: Point = None
        self.verdict: Status | None = None
        self._stepper, self._tolerance = stepper, tolerance
        self._held: list[tuple[Point, dict[str, float], dict[str, float]]] = []
        self._last_noted = -1
        size = sum(array.nbytes for array in arrays_of(stepper.trial.start))
        data = getattr(stepper.trial.problem, "data", None)
        room = min(max(8 * getattr(data, "size", 0) // 2, _HELD_BYTES[0]), _HELD_BYTES[1])
        self._batch = 1 if tolerance else min(_MOST_HELD_POINTS, room // size)

    def note(self) -> None:
        """Copy the solver's point, clock and counts as they are now."""
        stepper, trial = self._stepper, self._stepper.trial
        if stepper.iteration == self._last_noted:
            return
        point = host_point(stepper.point, trial.start, trial.backend)
        clock = {"iteration": stepper.iteration, "seconds": stepper.seconds}
        self._held.append((point, clock, stepper.work.counts()))
        self._last_noted = stepper.iteration
        if len(self._held) >= self._batch or not is_finite(point):
            self.judge_held()

    def judge_held(self) -> None:
        problem, backend = self._stepper.trial.problem, self._stepper.trial.backend
        while self._held and not self.verdict:
            point, clock, counts = self._held[0]
            self.point, measures = judge_iterate(problem, point, backend)
            self.rows.append(clock | measures | counts)
            del self._held[0]
            self.verdict = verdict_on(problem, self.rows, self._tolerance)


def verdict_on(problem: Problem, rows: list[dict[str, float]], tolerance: float) -> Status | None:
    """Why a run must end at the last of these rows; None if it goes on."""
    if not math.isfinite(rows[-1]["objective"]):
        return Status.DIVERGED
    return Status.CONVERGED if has_converged(problem, rows[0], rows[-1], tolerance) else None
