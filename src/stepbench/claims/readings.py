"""Numbers that several studies read from their runs."""

import math
from typing import Any

import numpy as np
import pandas as pd

from stepbench.core.status import SUCCESSES

#: Below this share of its start, stationarity is mostly rounding.
FLOOR = 1e-10
_STALLED = 10


def final(runs: pd.DataFrame, column: str, worst: float = math.inf) -> pd.Series:
    """Each run's last value, or `worst` for one that failed."""
    return runs[column].where(runs.status.isin(SUCCESSES), worst)


def with_share(traces: pd.DataFrame) -> pd.DataFrame:
    """The traces, with stationarity as a `share` of that at its run's start."""
    start = traces.groupby("run").stationarity.transform("first")
    return traces.assign(share=traces.stationarity / start)


def cost_to(trace: pd.DataFrame, share: float, cost: str = "iteration") -> float:
    """The cost at which one run's `share` first falls this low; infinite if it never does.

    Checkpoints are 12% apart, so it is interpolated between two, as for a linear rate.
    """
    shares, costs = trace.share.to_numpy(), trace[cost].to_numpy(float)
    if not len(hits := np.flatnonzero(shares <= share)):
        return math.inf
    pair = [hits[0], max(hits[0] - 1, 0)]
    return float(np.interp(math.log(share), np.log(shares[pair].clip(min=1e-300)), costs[pair]))


def log_slope(values: pd.Series) -> float:
    """The power of the index that the values follow; NaN unless all are positive and finite."""
    if len(values) < 2 or not values.between(0, math.inf, inclusive="neither").all():
        return math.nan
    return float(np.polyfit(np.log(values.index.to_numpy(float)), np.log(values), 1)[0])


def exponent(trace: pd.DataFrame) -> float:
    """q in N ~ eps^-q, from the least `share` so far over a run's last nine tenths.

    The run ends where it meets the floor. One that stalls or breaks down gives infinity.
    """
    least = trace.set_index("iteration").share.cummin()
    if (least <= FLOOR).any():
        least = least.loc[: (least <= FLOOR).idxmax()].clip(lower=FLOOR)
    slope = log_slope(least[least.index >= max(least.index[-1] / 10, 1)])
    return -1 / slope if slope < -1e-9 else math.inf


def worst_exponent(traces: pd.DataFrame) -> float:
    return max(exponent(trace) for _, trace in traces.groupby("run"))


def shown(value: Any, digits: int = 3) -> str:
    """A cost or a ratio for a table, where infinity means that the level was not reached."""
    if not math.isfinite(value):
        return "not reached"
    return f"{float(f'{value:.{digits}g}'):,g}"


def shown_exponent(q: float) -> str:
    return f"{q:.2f}" if q <= _STALLED else "levels off"
