"""How much further a run's objective may still fall."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

#: A reference is good for a target if at most this share of the target's own margin is left.
SMALL_SHARE = 0.1
#: Relative to an objective's size, what rounding may explain.
ROUNDING = 1e-13
# Of its start. A run that hardly moves looks flat too, but it is not stationary.
_STATIONARY = 1e-3
# A solver that stops above this was stopped by rounding, as on its way to infinity.
_SOLVED = 1e-6
_LEAST_ITERATIONS = 8


def remaining_fall(
    iterations: Sequence[float], values: Sequence[float], stationarity: float, stopped: bool = False
) -> float:
    """An estimate from a trace's feasible checkpoints; infinite while the run is still falling.

    The falls over the last two doublings of the iterations are taken on as a geometric series,
    which is exact for a power law and too much for anything faster. `stationarity` is the least
    share of its start. A solver that has `stopped` could lower the objective no further.
    """
    if not stationarity <= _STATIONARY:
        return math.inf
    lowest, last = np.minimum.accumulate(np.asarray(values)), iterations[-1]
    rounding = ROUNDING * abs(float(lowest[-1]))
    if stopped and stationarity <= _SOLVED:
        return rounding
    if last < _LEAST_ITERATIONS:
        return math.inf
    quarter, half = np.interp([last / 4, last / 2], iterations, lowest)
    earlier, later = float(quarter - half), float(half - lowest[-1])
    if later <= rounding:
        return rounding
    return later * max(1.0, later / (earlier - later)) if later < earlier else math.inf


def highest_floor(floors: Iterable[float], value: float) -> float:
    """The highest estimate of the least value; -inf if none. One that `value` passed is void."""
    return max((f for f in floors if f <= value + ROUNDING * abs(value)), default=-math.inf)
