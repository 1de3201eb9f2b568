"""Whether a run has converged, or only looks so.

A gradient is also small at a saddle, and beside a first gradient that one badly scaled variable
made huge. So the referee tries to go lower from such a point before it believes it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from stepbench.core.points import Point, as_point, norm
from stepbench.core.status import FEASIBLE, Status
from stepbench.kernels.lbfgs import lbfgs, nudged
from stepbench.kernels.spaces import flatten, space_of
from stepbench.protocols.problem import Problem

_STEPS = 40


class Convergence:
    """One run's verdicts.

    Runs of a batch share `confirmed`, the objectives at which any of them has converged. A lower
    one needs no second opinion, so thousands of runs take a handful.
    """

    def __init__(
        self, problem: Problem, tolerance: float, confirmed: list[float] | None = None
    ) -> None:
        self._problem, self._tolerance = problem, tolerance
        self._confirmed = [] if confirmed is None else confirmed
        # The last point that only looked converged, and how much lower the referee got from there.
        self._refuted: Mapping[str, float] | None = None
        self._drop = 0.0

    def verdict(
        self, rows: Sequence[Mapping[str, float]], point: Callable[[], Point]
    ) -> Status | None:
        """Why the run must end at the last of these rows, whose point is `point()`; or None."""
        start, now = rows[0], rows[-1]
        if not math.isfinite(now["objective"]):
            return Status.DIVERGED
        if not self._looks_converged(start, now):
            return None
        is_flatter = self._refuted and now["stationarity"] < self._refuted["stationarity"] / 10
        if self._is_stuck(now) and not is_flatter:
            return None
        if now["objective"] > max(self._confirmed, default=-math.inf):
            self._drop = self._drop_from(point(), now["objective"], start["objective"])
            if self._drop:
                self._refuted = now
                return None
            self._confirmed.append(now["objective"])
        return Status.CONVERGED

    def note_stall(self, run: Any) -> None:
        """Mark a run that has used up its budget, or stopped, at such a point."""
        if run.status == Status.BUDGET and self._refuted and self._is_stuck(run.rows[-1]):
            left = run.rows[-1]["objective"] - self._refuted["objective"] + self._drop
            reason = f"it met the tolerance, but the objective can fall by {left:.2g} more"
            run.status, run.message = Status.STALLED, "; ".join(filter(None, [reason, run.message]))

    def _looks_converged(self, start: Mapping[str, float], now: Mapping[str, float]) -> bool:
        """Feasible, nearly stationary, and better than both the start and the trivial point."""
        tolerance = self._tolerance
        return (
            tolerance > 0
            and now["infeasibility"] <= FEASIBLE
            and now["stationarity"] <= tolerance * start["stationarity"]
            and now["objective"] < start["objective"]
            # Points near the trivial one are nearly stationary too, and a little better than it.
            and now["objective"] < self._problem.trivial_objective * (1 - max(tolerance, FEASIBLE))
        )

    def _is_stuck(self, now: Mapping[str, float]) -> bool:
        return bool(
            self._refuted and now["objective"] > self._refuted["objective"] - self._drop / 10
        )

    def _drop_from(self, x: Point, value: float, first_value: float) -> float:
        """How much lower the objective can get, if that is more than the tolerance explains."""
        problem: Any = self._problem
        negligible = max(self._tolerance, FEASIBLE) * (first_value - value)
        if problem.optimum is not None:
            if (gap := value - problem.optimum) <= negligible:
                return 0.0
            if not problem.has_spurious_minima:
                return float(gap)
        found = 0.0
        # A user's problem may lack an operation, or refuse a point. Then the tolerance stands.
        with suppress(Exception):
            own, grad_norm = problem.objective(x), norm(space_of(problem, x).residual(x).vector)
            rng = np.random.default_rng(0)
            nearby = nudged(problem, x, as_point(problem.start(rng)), rng)
            for iterate in islice(lbfgs(problem, nearby), _STEPS):
                if (drop := own - iterate.value) > max(negligible, 10 * iterate.noise):
                    # Even on the flat tail of 1 / t, the gap is only the root of the tolerance.
                    is_large = drop > 2 * self._tolerance**0.5 * (first_value - iterate.value)
                    # Where f is convex, it falls by at most the gradient times the distance.
                    distance = norm(flatten(iterate.x, np) - flatten(x, np))
                    if found or is_large or drop > 10 * grad_norm * distance:
                        found = float(drop)
        return found
