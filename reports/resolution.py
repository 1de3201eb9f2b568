"""How finely costs and memory are measured. Values closer than that are level."""

import numpy as np
import pandas as pd

#: A cost read from a trace may be late by this factor, and memory is no finer.
FINEST = 1.05
# Checkpoints far apart must not make level what is plainly different.
_COARSEST = 1.25


def least_costs(trace: pd.DataFrame, column: str, hit: pd.Series, cost: pd.Series) -> pd.Series:
    """Per run, what its `cost` may be at the least, given the iteration that `hit` the target.

    A black box or an old trace has few checkpoints, and met the target at any time since the last.
    """
    run = trace.run.to_numpy()
    earlier = np.flatnonzero(trace.iteration.to_numpy() < hit.to_numpy()[run])
    last = earlier[np.diff(run[earlier], append=-1) != 0]
    before = trace.iloc[last].set_index("run").reindex(cost.index)
    since = before.get(column, cost).where(hit - before.iteration > 1).fillna(cost)
    return since.clip(cost / _COARSEST, cost / FINEST)


def least_memory(mebibytes: pd.Series) -> pd.Series:
    """Below one MiB, memory is traced exactly. Above, it is sampled, to about one MiB."""
    sampled = np.minimum(mebibytes / FINEST, mebibytes - 1).clip(lower=1)
    return sampled.where(mebibytes > 1, mebibytes)
