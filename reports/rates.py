"""Fit a power law, or else a linear rate, to the decay of stationarity over seeds."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stepbench.points import Array

_FIRST_ITERATION = 100  # earlier ones show the start, not the rate
_WINDOW_SPAN = 30  # the fit covers the last factor of 30 in iterations
_LEAST_SPAN = 3  # over less, geometric decay passes for a power law
_WINDOWS = 10
_FEWEST_LEVELS = 6
_ROUNDING_FLOOR = 1e-11  # of the start's stationarity
_LARGEST_EXPONENT = 20  # anything slower is a stall
_RESAMPLES = 1000


class Rate(NamedTuple):
    """`fit` is "power", "linear" or "no fit"; fields that do not apply are NaN.

    Attributes
    ----------
    exponent, intercept : log N = intercept + exponent * log(1 / eps), for a power law.
    low, high : the exponent's 95% interval over resampled seeds, if the seeds differ.
    rate : the factor by which stationarity falls per iteration, for a linear fit.
    eps_low, eps_high : the range of stationarity that the fit covers.
    """

    exponent: float = math.nan
    low: float = math.nan
    high: float = math.nan
    fit: str = "no fit"
    rate: float = math.nan
    intercept: float = math.nan
    eps_low: float = math.nan
    eps_high: float = math.nan


def fit_rate(iterations: Array, squares: Array) -> Rate:
    """Fit squared stationarity, seeds x checkpoints, whose first checkpoint is the start."""
    mean = squares.mean(axis=0)
    if len(mean) <= _FEWEST_LEVELS or not np.isfinite(mean).all():
        return Rate()
    above_rounding = np.cumprod(mean > _ROUNDING_FLOOR**2 * mean[0]).astype(bool)
    # The last checkpoint is off the schedule: on a finite sum, at another place in its epoch.
    kept = above_rounding & (iterations > 0) & (iterations < iterations[-1])
    if kept.sum() < _FEWEST_LEVELS:
        return Rate()
    iterations, squares = iterations[kept], squares[:, kept]
    return _power_law(iterations, squares) or _linear_rate(iterations, mean[kept]) or Rate()


def _power_law(iterations: Array, squares: Array) -> Rate | None:
    late = iterations >= max(_FIRST_ITERATION, iterations[-1] / _WINDOW_SPAN)
    if late.sum() < _FEWEST_LEVELS or iterations[-1] < _LEAST_SPAN * iterations[late][0]:
        return None
    log_n, squares = np.log(iterations[late]), squares[:, late]
    if not _is_straight(log_n, np.log(squares.mean(axis=0)) / 2, tolerance=0.15):
        return None
    windows = np.array_split(np.arange(len(log_n)), min(_WINDOWS, len(log_n)))
    pooled = np.column_stack([squares[:, window].mean(axis=1) for window in windows])

    def line(log_rms: Array, slope: float) -> Array:
        # A window's mean of n^(2 slope) belongs to this n, not to its middle.
        centres = [
            np.log(np.exp(2 * slope * (log_n[w] - log_n[w[0]])).mean()) / (2 * slope) + log_n[w[0]]
            for w in windows
        ]
        return np.polyfit(centres, log_rms.T, 1)

    log_rms = np.log(pooled.mean(axis=0)) / 2
    rough = np.polyfit(log_n, np.log(squares.mean(axis=0)) / 2, 1)[0]
    if rough > -1 / _LARGEST_EXPONENT:
        return None
    slope, level = line(log_rms, rough)
    low = high = math.nan
    if not np.allclose(pooled, pooled[0], rtol=1e-9, atol=0):
        resampled = np.log(_resampling_weights(len(pooled)) @ pooled) / 2
        slopes = np.quantile(line(resampled, rough)[0], [0.025, 0.975])
        low, high = (-1 / value if value < 0 else math.inf for value in slopes)
    eps_high, eps_low = np.exp(level + slope * log_n[[0, -1]])
    return Rate(-1 / slope, low, high, "power", math.nan, -level / slope, eps_low, eps_high)


@lru_cache(maxsize=4)
def _resampling_weights(seeds: int) -> Array:
    draws = np.random.default_rng(0).multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES)
    return draws / seeds


def _linear_rate(iterations: Array, mean: Array) -> Rate | None:
    late = iterations >= min(iterations[-1] / 5, iterations[-_FEWEST_LEVELS])
    n, log_rms = iterations[late], np.log(mean[late]) / 2
    # A short stretch of any smooth curve looks straight, so it must fall tenfold.
    if log_rms[0] - log_rms[-1] < math.log(10) or not _is_straight(n, log_rms, tolerance=0.25):
        return None
    rate = math.exp(np.polyfit(n, log_rms, 1)[0])
    return Rate(
        fit="linear", rate=rate, eps_low=math.exp(log_rms[-1]), eps_high=math.exp(log_rms[0])
    )


def _is_straight(x: Array, y: Array, tolerance: float) -> bool:
    """Whether both halves fall at one slope, up to `tolerance` and their scatter."""
    slopes, variance = [], 0.0
    for half in np.array_split(np.arange(len(x)), 2):
        across, up = x[half] - x[half].mean(), y[half] - y[half].mean()
        slopes.append(slope := across @ up / (across @ across))
        variance += np.sum((up - slope * across) ** 2) / (len(half) - 2) / (across @ across)
    size = -np.mean(slopes)
    allowed = min(tolerance * size + 3 * math.sqrt(variance), size / 2)
    return bool(size > 0 and abs(slopes[0] - slopes[1]) <= allowed)
