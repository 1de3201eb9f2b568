"""Medians with intervals, and paired comparisons. An infinite value is a failed run."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrik, stdtrit

from stepbench.core.points import Array

LEVEL = 0.95
#: With fewer seeds, not even their range covers the median with probability `LEVEL`.
SEEDS_FOR_LEVEL = 6
_COLUMNS = pd.Index(["median", "low", "high"])
_LARGEST_LOG_RATIO = math.log(10)


def interval_depth(size: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many sorted values an exact interval for the median leaves out at each end."""
    sizes, inverse = np.unique(size, return_inverse=True)
    depth = np.nan_to_num(bdtrik((1 - LEVEL) / 2, sizes, 0.5))
    return depth.astype(np.int64)[inverse]


def median_intervals(values: pd.Series, group: NDArray[np.int64]) -> pd.DataFrame:
    """The `median_rows`, as the columns `median`, `low` and `high`."""
    return pd.DataFrame(median_rows(values.to_numpy(float), group).T, columns=_COLUMNS)


def median_rows(values: Array, group: NDArray[np.int64]) -> Array:
    """The median and its interval's ends for groups numbered from 0; NaN where a value is NaN.

    The interval lies between order statistics, so it assumes no distribution and can hold
    infinities. One value has none. If half the values are infinite, so is the median in any case.
    """
    ordered = values[np.lexsort((values, group))]
    size = np.bincount(group)
    last = np.cumsum(size) - 1
    first, depth = last - size + 1, interval_depth(size)
    median = ordered[first + (size - 1) // 2] / 2 + ordered[first + size // 2] / 2
    ends = np.where(size > 1, ordered[[first + depth, last - depth]], np.nan)
    rows = np.where(np.isnan(ordered[last]), np.nan, [median, *ends])  # NaN sorts last
    rows[0, 2 * np.bincount(group, np.isposinf(values)) >= size] = math.inf
    return rows


def mean_ranges(values: pd.Series, group: NDArray[np.int64]) -> pd.DataFrame:
    """The `mean_rows`, in the columns of `median_intervals`."""
    return pd.DataFrame(mean_rows(values.to_numpy(float), group).T, columns=_COLUMNS)


def mean_rows(values: Array, group: NDArray[np.int64]) -> Array:
    """As `median_rows`, but the mean and range of negated scores. A failure scores 0."""
    medians, scores = median_rows(values, group), np.where(np.isposinf(values), 0.0, values)
    ordered, size = scores[np.lexsort((scores, group))], np.bincount(group)
    ends = ordered[[np.cumsum(size) - size, np.cumsum(size) - 1]]
    rows = np.where(np.isnan(medians), np.nan, [np.bincount(group, scores) / size, *ends])
    rows[0, np.isinf(medians[0])] = math.inf
    return rows


def coverage(size: NDArray[np.int64]) -> NDArray[np.float64]:
    """The probability that the interval of this many values holds the true median."""
    return np.where(size > 1, 1 - 2 * bdtr(interval_depth(size), size, 0.5), np.nan)


@np.errstate(invalid="ignore", divide="ignore")
def is_not_worse(
    losses: pd.Series, best: pd.Series, group: pd.Series, floor: float | None
) -> pd.Series:
    """Per group, whether a two-sided paired t-test fails to show `losses` above `best`.

    With a `floor` it tests log ratios, capped at a factor of ten so that a lopsided win does not
    pass for noise; else differences. A pair in which one side failed counts as the largest
    difference in its group. With fewer than two pairs there is no test, and the answer is False.
    """
    if floor is None:
        difference = losses - best
    else:
        difference = np.log(losses.clip(lower=floor)) - np.log(best.clip(lower=floor))
        difference = difference.clip(-_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO)
    failed = np.isinf(losses).astype(float) - np.isinf(best)
    difference = difference.mask(np.isinf(losses) | np.isinf(best), 0.0)
    largest = difference.abs().groupby(group).transform("max").replace(0.0, 1.0)
    pairs = (difference + failed * largest).groupby(group).agg(["mean", "sem", "count"])
    margin = stdtrit(pairs["count"] - 1, (1 + LEVEL) / 2) * pairs["sem"]
    return pairs["mean"] <= margin
