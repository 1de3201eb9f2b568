"""The ratio of head to base from paired samples, with its interval."""

import math
from collections.abc import Sequence
from statistics import fmean, geometric_mean, stdev
from typing import NamedTuple

from scipy.special import stdtrit


class Estimate(NamedTuple):
    base: float
    head: float
    ratio: float
    low: float
    high: float


def paired_ratio(
    base: Sequence[float], head: Sequence[float], confidence: float, scale: float | None = None
) -> Estimate:
    """Student's interval over the pairs. One pair is taken as exact.

    Positive costs are compared by geometric means, which one long run does not dominate.
    Otherwise the ratio is 1 + (head - base) / scale. The default scale is the base's size, so
    that a rise is above 1 for negative values too.
    """
    pairs = list(zip(base, head, strict=True))
    if scale is None and len(pairs) > 1 and min(*base, *head) > 0:
        logs = _mean_and_bounds([math.log(after / before) for before, after in pairs], confidence)
        return Estimate(geometric_mean(base), geometric_mean(head), *map(math.exp, logs))
    unit = abs(fmean(base)) if scale is None else scale

    def relative(change: float) -> float:
        if unit:
            return 1 + change / unit
        return math.copysign(math.inf, change) if change else 1.0

    changes = _mean_and_bounds([after - before for before, after in pairs], confidence)
    return Estimate(fmean(base), fmean(head), *map(relative, changes))


def _mean_and_bounds(values: list[float], confidence: float) -> tuple[float, float, float]:
    mean, margin = fmean(values), 0.0
    if (size := len(values)) > 1:
        margin = float(stdtrit(size - 1, (1 + confidence) / 2)) * stdev(values) / math.sqrt(size)
    return mean, mean - margin, mean + margin
