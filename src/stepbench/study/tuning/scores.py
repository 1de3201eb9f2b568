"""Rank one solver's trials on one problem, from their own traces alone.

Neither a rival nor a stored reference has a say, so the same trials always give the same winner.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from stepbench.core.points import Array
from stepbench.core.status import SUCCESSES
from stepbench.reports.metrics import Metric
from stepbench.results.gaps import attained
from stepbench.results.runs import Runs

# Final gaps within this share of each other are level, as at the bottom of one local minimum.
_LEVEL = 0.02
_ROUNDING = 1e-14


class Curve(NamedTuple):
    """One run within its budget. `values` are infinite where the point does not count."""

    costs: Array
    values: Array
    has_failed: bool
    #: With lower as better, the last value of the measure by which trials are ranked, if any.
    last: float = math.nan
    #: Whether the run lacks the metric that the user tunes for.
    is_blind: bool = False


class Score(NamedTuple):
    """Lower is better, field by field. The first two are infinite unless the trial is sound.

    A sound trial ends at the target on most seeds, and on none does it fail or leave the target.
    """

    misses: float
    #: The mean log cost from which on it stays at the target.
    cost: float
    failures: int
    #: The log of the final gap on its worst seed, and the mean log gap along all its runs.
    end: int
    course: float
    #: On how many seeds it met the target, and ended above it.
    relapses: int


def curves_of(results: Runs, cost: str, by: Metric | None = None) -> list[Curve]:
    """A curve for each run, in their order. `by` replaces the cost, or gives the `last` value."""
    runs, trace = results._runs, results.checkpoints  # with no gaps, which take long to find
    is_late = trace.seconds > runs.budget_seconds.to_numpy()[trace.run]
    values = attained(runs, trace).fillna(math.inf).to_numpy(float)
    rows, curves = trace[~is_late].groupby("run").groups, []
    for run, status in enumerate(runs.status):
        own = trace.iloc[np.asarray(rows.get(run, []), int)]
        curve = Curve(own[cost].to_numpy(float), values[own.index], status not in SUCCESSES)
        if by and not curve.has_failed:
            seen = (own if by.is_cost else runs.iloc[[run]]).reindex(columns=[by.column])[by.column]
            if seen.isna().any() or (by.is_count and not seen.any()):
                curve = curve._replace(is_blind=True)
            elif by.is_cost:
                curve = curve._replace(costs=seen.to_numpy(float))
            else:
                curve = curve._replace(last=by.sign * seen.item())
        curves.append(curve)
    return curves


def scores(trials: Sequence[Sequence[Curve]], optimum: float | None, target: float) -> list[Score]:
    """Each trial's score from its curves, one per seed.

    Gaps are from the optimum, or else from the lowest value of any trial on that seed.
    """
    known = math.inf if optimum is None else optimum
    lowest = [
        min(curve.values.min(initial=known) for curve in seed) for seed in zip(*trials, strict=True)
    ]
    return [_score(curves, list(map(_gaps, curves, lowest)), target) for curves in trials]


def by_last_value(trials: Sequence[Sequence[Curve]], usual: list[Score]) -> list[Score]:
    """Scores by failures and then by the mean last value. The `usual` ones break ties."""
    keys = []
    for curves, score in zip(trials, usual, strict=True):
        values = [curve.last for curve in curves if math.isfinite(curve.last)]
        keys.append((len(curves) - len(values), fmean(values or [0.0]), score))
    places = sorted(keys)
    return [key[2]._replace(misses=places.index(key)) for key in keys]


def _gaps(curve: Curve, reference: float) -> Array:
    """At most 1: all ways of doing no better than the start are alike."""
    if not (len(curve.values) and reference < curve.values[0] < math.inf):
        return np.ones(max(len(curve.values), 1))
    return np.clip((curve.values - reference) / (curve.values[0] - reference), _ROUNDING, 1)


def _score(curves: Sequence[Curve], gaps: list[Array], target: float) -> Score:
    costs, relapses = [], 0
    for curve, gap in zip(curves, gaps, strict=True):
        if gap[-1] <= target and not curve.has_failed:
            costs.append(curve.costs[np.flatnonzero(gap > target).max(initial=-1) + 1])
        else:
            relapses += bool(gap.min() <= target)
    failures, misses = sum(curve.has_failed for curve in curves), len(curves) - len(costs)
    is_sound = misses < len(costs) and not failures and not relapses
    if all(gap.min() == 1 for gap in gaps):
        return Score(math.inf, math.inf, len(curves), 0, 0.0, 0)
    return Score(
        misses if is_sound else math.inf,
        float(np.log(np.maximum(costs, _ROUNDING)).mean()) if is_sound else math.inf,
        failures,
        round(math.log(max(gap[-1] for gap in gaps)) / _LEVEL),
        round(float(np.mean([np.log(gap).mean() for gap in gaps])), 6),
        relapses,
    )
