"""Fit a power law, or else a linear rate, to the decay of stationarity over seeds.

Many pairings are fitted at once: `squares` is squared stationarity, pairings x seeds x checkpoints.
"""

import math
from enum import StrEnum

import numpy as np
from scipy.special import stdtrit

from stepbench.core.points import Array
from stepbench.reports.statistics import LEVEL

_FIRST_ITERATION = 100  # earlier ones show the start, not the rate
_WINDOW_SPAN = 30  # the fit covers the last factor of 30 in iterations
_LEAST_SPAN = 3  # over less, geometric decay passes for a power law
_WINDOWS = 10
_FEWEST_LEVELS = 6
_ROUNDING_FLOOR = 1e-11  # of the start's stationarity
_LARGEST_EXPONENT = 20  # anything slower is a stall


class Why(StrEnum):
    """Why there is no fit. `exponent_cells.EXPLANATIONS` says it at length."""

    FAILED = "failed"
    NOT_FINITE = "not finite"
    TOO_SHORT = "too short"
    AT_ROUNDING = "at rounding"
    RISING = "rising"
    FLAT = "flat"
    ERRATIC = "erratic"
    SLOWING = "slowing"
    SPEEDING_UP = "speeding up"


#: `fit` is "power", "linear" or "no fit"; fields that do not apply are NaN.
#: exponent, intercept: log N = intercept + exponent * log(1 / eps), for a power law.
#: low, high: the exponent's 95% interval, if the seeds differ.
#: rate: the factor by which stationarity falls per iteration, for a linear fit.
#: eps_low, eps_high: the range of stationarity that the fit covers.
#: why: a `Why` if there is no fit, and else empty.
#: slope: of log stationarity against log N, over the last factor of 3 in N, whatever the fit.
_FIELDS = (
    *("exponent", "low", "high", "fit", "rate", "intercept", "eps_low", "eps_high"),
    *("why", "slope"),
)


def no_fits(count: int) -> Array:
    """A structured array with a row for each of that many pairings."""
    texts = {"fit": "no fit", "why": Why.TOO_SHORT.value}
    blank = tuple(texts.get(name, math.nan) for name in _FIELDS)
    kinds = [(name, "U11" if name in texts else float) for name in _FIELDS]
    return np.array([blank], kinds).repeat(count)


def fit_rates(iterations: Array, squares: Array) -> Array:
    """Each pairing's fit. The first checkpoint is the start, and the last is not used."""
    mean, fits = squares.mean(axis=1), no_fits(len(squares))
    above_rounding = np.logical_and.accumulate(mean > _ROUNDING_FLOOR**2 * mean[:, :1], axis=1)
    # The last checkpoint is off the schedule: on a finite sum, at another place in its epoch.
    is_finite = np.isfinite(mean).all(axis=1)
    ends = above_rounding[:, :-1].sum(axis=1) * is_finite
    for end in np.unique(ends[ends > 2]):
        alike, n = ends == end, iterations[1:end]
        own, log_rms = _power_laws(n, squares[alike, :, 1:end]), np.log(mean[alike, 1:end]) / 2
        if len(n) >= _FEWEST_LEVELS:
            others = np.flatnonzero(own["fit"] != "power")
            linear = _linear_rates(n, log_rms[others])
            found = linear["fit"] == "linear"
            own[others[found]] = linear[found]
        last = n >= min(n[-1] / _LEAST_SPAN, n[-2])
        own["slope"] = _slope(np.log(n[last]), log_rms[:, last])
        fits[alike] = own
    fits["why"][(fits["why"] == Why.TOO_SHORT) & ~above_rounding[:, -1]] = Why.AT_ROUNDING
    fits["why"][~is_finite] = Why.NOT_FINITE
    fits["why"][fits["fit"] != "no fit"] = ""
    return fits


def _power_laws(iterations: Array, squares: Array) -> Array:
    fits = no_fits(len(squares))
    late = iterations >= max(_FIRST_ITERATION, iterations[-1] / _WINDOW_SPAN)
    if late.sum() < _FEWEST_LEVELS or iterations[-1] < _LEAST_SPAN * iterations[late][0]:
        return fits
    log_n, squares = np.log(iterations[late]), squares[..., late]
    log_rms = np.log(squares.mean(axis=1)) / 2
    rough = _slope(log_n, log_rms)
    is_straight, bend, scatter = _straightness(log_n, log_rms, tolerance=0.15)
    is_power = is_straight & (rough <= -1 / _LARGEST_EXPONENT)
    reasons = {
        Why.RISING: rough >= 1 / _LARGEST_EXPONENT,
        Why.FLAT: rough > -1 / _LARGEST_EXPONENT,
        Why.ERRATIC: np.abs(bend) <= scatter,
        Why.SLOWING: bend > 0,
    }
    fits["why"] = np.select([*reasons.values()], [*map(str, reasons)], str(Why.SPEEDING_UP))
    squares, twice = squares[is_power], 2 * rough[is_power, None]

    windows = np.array_split(np.arange(len(log_n)), min(_WINDOWS, len(log_n)))
    pooled = np.stack([squares[..., window].mean(axis=2) for window in windows], axis=2)
    # A window's mean of n^(2 slope) belongs to this n, not to its middle.
    centres = np.hstack(
        [
            np.log(np.exp(twice * (own - own[0])).mean(axis=1, keepdims=True)) / twice + own[0]
            for own in (log_n[window] for window in windows)
        ]
    )
    log_rms = np.log(pooled.mean(axis=1)) / 2
    slope = _slope(centres, log_rms)
    level = log_rms.mean(axis=1) - slope * centres.mean(axis=1)
    fits["fit"][is_power] = "power"
    fits["exponent"][is_power], fits["intercept"][is_power] = -1 / slope, -level / slope
    fits["eps_high"][is_power], fits["eps_low"][is_power] = np.exp(
        level + slope * log_n[[0, -1], None]
    )
    differ = ~np.isclose(pooled, pooled[:, :1], rtol=1e-9, atol=0).all(axis=(1, 2))
    if differ.any():
        rows = np.flatnonzero(is_power)[differ]
        fits["low"][rows], fits["high"][rows] = _intervals(
            centres[differ], pooled[differ], slope[differ]
        )
    return fits


def _intervals(centres: Array, pooled: Array, slope: Array) -> Array:
    """The lower and the upper ends, by Student's t on the slope's jackknife error over seeds.

    A bootstrap of few seeds is far too narrow: of five, it covers about 82%.
    """
    seeds = pooled.shape[1]
    total = pooled.sum(axis=1, keepdims=True)
    others = np.maximum(total - pooled, total * np.finfo(float).eps)
    slopes = _slope(centres[:, None], np.log(others) / 2)
    # Where a few seeds make up most of the mean square, only they count (Kish's sample size).
    effective = 1 / ((pooled / total).mean(axis=2) ** 2).sum(axis=1)
    quantile = stdtrit(np.maximum(effective - 1, 1), (1 + LEVEL) / 2)
    margin = quantile * np.sqrt((seeds - 1) * slopes.var(axis=1))
    ends = np.array([slope - margin, slope + margin])
    return np.divide(-1, ends, out=np.full_like(ends, math.inf), where=ends < 0)


def _linear_rates(iterations: Array, log_rms: Array) -> Array:
    late = iterations >= min(iterations[-1] / 5, iterations[-_FEWEST_LEVELS])
    n, log_rms, fits = iterations[late], log_rms[:, late], no_fits(len(log_rms))
    # A short stretch of any smooth curve looks straight, so it must fall tenfold.
    falls = log_rms[:, 0] - log_rms[:, -1] >= math.log(10)
    log_rms = log_rms[is_linear := falls & _straightness(n, log_rms, tolerance=0.25)[0]]
    fits["fit"][is_linear], fits["rate"][is_linear] = "linear", np.exp(_slope(n, log_rms))
    fits["eps_high"][is_linear], fits["eps_low"][is_linear] = np.exp(log_rms[:, [0, -1]].T)
    return fits


def _slope(x: Array, y: Array) -> Array:
    """By least squares, for each row of y."""
    across = x - x.mean(axis=-1, keepdims=True)
    return np.vecdot(across, y - y.mean(axis=-1, keepdims=True)) / np.vecdot(across, across)


def _straightness(x: Array, y: Array, tolerance: float) -> tuple[Array, Array, Array]:
    """Whether both halves of a row fall at one slope, up to `tolerance` and their scatter.

    Also the later slope less the earlier, and how much of that the scatter explains.
    """
    slopes, variance = [], 0.0
    for half in np.array_split(np.arange(len(x)), 2):
        slopes.append(slope := _slope(x[half], y[:, half]))
        residuals = y[:, half] - np.outer(slope, x[half])
        variance += residuals.var(axis=1) / x[half].var() / (len(half) - 2)
    size, bend, scatter = -np.mean(slopes, axis=0), slopes[1] - slopes[0], 3 * np.sqrt(variance)
    allowed = np.minimum(tolerance * size + scatter, size / 2)
    return (size > 0) & (np.abs(bend) <= allowed), bend, scatter
