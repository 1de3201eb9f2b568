"""The ratio of head to base from paired samples, with its interval."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit


class Estimate(NamedTuple):
    ratio: float
    low: float
    high: float


def paired_ratio(
    base: Sequence[float], head: Sequence[float], confidence: float, scale: float | None = None
) -> Estimate:
    """1 + mean(head - base) / scale, with Student's interval. One pair is taken as exact.

    The default scale is the base's size, so that a rise is above 1 for negative values too.
    """
    differences = [after - before for before, after in zip(base, head, strict=True)]
    change, pairs = fmean(differences), len(differences)
    margin = 0.0
    if pairs > 1:
        quantile = float(stdtrit(pairs - 1, (1 + confidence) / 2))
        margin = quantile * stdev(differences) / math.sqrt(pairs)
    unit = abs(fmean(base)) if scale is None else scale

    def relative(amount: float) -> float:
        if unit:
            return 1 + amount / unit
        return math.copysign(math.inf, amount) if amount else 1.0

    return Estimate(relative(change), relative(change - margin), relative(change + margin))
