"""Reference values and gaps, from a frame of runs and a frame of their checkpoints."""

import json
import math
from enum import StrEnum

import numpy as np
import pandas as pd

from stepbench.core.status import FEASIBLE, SUCCESSES
from stepbench.results.tails import ROUNDING, SMALL_SHARE, highest_floor, remaining_fall

# A point that is feasible only to rounding can be this much better than the optimum, in relation.
_OPTIMUM_ROUNDING = 1e-10
_GROUP = ["problem", "variant"]


class Basis(StrEnum):
    """What a reference value rests on, for the problem's own target."""

    OPTIMUM = "optimum"
    SETTLED = "settled"
    UNSETTLED = "unsettled"


def attained(runs: pd.DataFrame, traces: pd.DataFrame) -> pd.Series:
    """Each checkpoint's objective if that may serve as a reference, and else NaN.

    A run that failed later counts only where it was coming to rest, and not running away.
    """
    calm = traces.stationarity <= traces.groupby("run").stationarity.transform("first")
    sound = runs.status.isin(SUCCESSES).to_numpy()[traces.run] | calm | (traces.iteration == 0)
    feasible = (traces.infeasibility <= FEASIBLE) & np.isfinite(traces.objective)
    return traces.objective.where(sound & feasible)


def is_beaten(optimum: float, best: float, start: float) -> bool:
    """Whether a stated optimum is none."""
    return best < optimum - _OPTIMUM_ROUNDING * max(start - best, abs(optimum))


def reference_values(runs: pd.DataFrame, traces: pd.DataFrame) -> pd.DataFrame:
    """Per problem and variant: the `value`, its `basis`, and the `finest` gap that it supports.

    `known` says that it is the stated optimum, and `beaten` holds a stated one that a run beat.
    """
    values = attained(runs, traces).astype(float)
    runs = runs.assign(
        best=values.groupby(traces.run).min(), first=traces.groupby("run").objective.first()
    )
    runs = runs.reindex(
        columns=[*_GROUP, "optimum", "target", "best", "first", "settled", "remaining", "details"]
    )
    found = runs.groupby(_GROUP)[["optimum", "target", "best", "first"]].min()
    leaders = runs.sort_values("best").groupby(_GROUP).head(1).reset_index().set_index(_GROUP)
    # Folders side by side may each have settled the same problem.
    carried = runs.sort_values(["settled", "remaining"]).groupby(_GROUP).head(1).set_index(_GROUP)
    found = found.assign(
        leader=leaders["index"],
        settled=carried.settled,
        remaining=carried.remaining,
        details=leaders.details.fillna("{}"),
    )
    owners, rows = traces.run.to_numpy(), []
    for group in found.itertuples():
        value = np.fmin(group.best, group.settled)
        beaten = is_beaten(group.optimum, value, group.first)
        if known := not (math.isnan(group.optimum) or beaten):
            value, finest = np.fmin(value, group.optimum), 0.0
        elif json.loads(group.details).get("may_stall"):  # so that coming to rest says nothing
            finest = math.inf
        else:
            own = slice(*np.searchsorted(owners, [group.leader, group.leader + 1]))
            floors = [group.settled - group.remaining, _floor(traces.iloc[own], values.iloc[own])]
            least = highest_floor(floors, value)
            finest = _finest_gap(max(value - least, 0.0), group.first - value, value)
        settled = Basis.SETTLED if finest <= group.target else Basis.UNSETTLED
        basis = Basis.OPTIMUM if known else settled
        rows.append((value, known, basis, finest, group.optimum if beaten else math.nan))
    return pd.DataFrame(rows, found.index, ["value", "known", "basis", "finest", "beaten"])


def _floor(trace: pd.DataFrame, values: pd.Series) -> float:
    """What the best run's own trace says that the objective will not pass."""
    if not (kept := values.notna()).any():
        return -math.inf
    first, least = trace.stationarity.iloc[0], trace.stationarity[kept].min()
    share = least / first if first else 0.0
    return values.min() - remaining_fall(trace.iteration[kept].to_numpy(), values[kept], share)


def _finest_gap(remaining: float, room: float, value: float) -> float:
    if room > 0:
        return remaining / (SMALL_SHARE * room)
    return 0.0 if remaining <= 2 * ROUNDING * abs(value) else math.inf


def gaps(runs: pd.DataFrame, traces: pd.DataFrame) -> pd.Series:
    """(objective - reference) / (objective at the run's start - reference)."""
    reference = runs.reference.to_numpy()[traces.run]
    known = np.isclose(runs.optimum, runs.reference, _OPTIMUM_ROUNDING, 0)[traces.run]
    room = traces.groupby("run").objective.transform("first") - reference
    gap = (traces.objective - reference) / room.where(room > 0)
    # A start that nothing improved on has made no progress, unless it is the known optimum.
    stuck = np.where(known & (traces.objective <= reference), 0.0, 1.0)
    return gap.where((room > 0) | traces.objective.isna(), stuck)
