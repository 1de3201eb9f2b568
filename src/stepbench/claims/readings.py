"""Numbers that several studies read from their runs."""

import math
from typing import Any

import numpy as np
import pandas as pd

from stepbench.core.status import SUCCESSES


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


def shown(value: Any, digits: int = 3) -> str:
    """A cost or a ratio for a table, where infinity means that the level was not reached."""
    if not math.isfinite(value):
        return "not reached"
    return f"{float(f'{value:.{digits}g}'):,g}"
