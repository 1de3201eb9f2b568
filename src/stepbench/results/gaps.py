"""Reference values and gaps, from a frame of runs and a frame of their checkpoints."""

import numpy as np
import pandas as pd

from stepbench.core.status import FEASIBLE, SUCCESSES


def reference_values(runs: pd.DataFrame, traces: pd.DataFrame) -> pd.DataFrame:
    """The known optimum, or else the best feasible value of any run that did not fail."""
    sound = runs.status.isin(SUCCESSES).to_numpy()[traces.run] | (traces.iteration == 0)
    eligible = traces.objective.where(sound & (traces.infeasibility <= FEASIBLE))
    best = eligible.groupby(traces.run).min()
    first = traces.groupby("run").objective.first()
    groups = runs.assign(best=best, first=first).groupby(["problem", "variant"])
    found = groups[["optimum", "best", "first"]].min()
    # A stated optimum that a run clearly beats is none, and every target would be met against it.
    beaten = found.best < found.optimum - 1e-6 * np.maximum(
        found["first"] - found.best, found.optimum.abs()
    )
    optimum = found.optimum.mask(beaten)
    return pd.DataFrame({"value": optimum.fillna(found.best), "known": optimum.notna()})


def gaps(runs: pd.DataFrame, traces: pd.DataFrame) -> pd.Series:
    """(objective - reference) / (objective at the run's start - reference)."""
    reference = runs.reference.to_numpy()[traces.run]
    known = (runs.optimum == runs.reference).to_numpy()[traces.run]
    room = traces.groupby("run").objective.transform("first") - reference
    gap = (traces.objective - reference) / room.where(room > 0)
    # A start that nothing improved on has made no progress, unless it is the known optimum.
    stuck = np.where(known & (traces.objective <= reference), 0.0, 1.0)
    return gap.where((room > 0) | traces.objective.isna(), stuck)
