"""A measure against a cost, as the median over seeds, which meets the target where tables say."""

import math

import numpy as np
import pandas as pd

from stepbench.core.errors import InputError
from stepbench.core.points import Array
from stepbench.core.status import FEASIBLE, SUCCESSES
from stepbench.reports.comparison import Comparison
from stepbench.reports.metrics import (
    Metric,
    NothingToShow,
    default_cost,
    draws_of,
    is_averaged,
    is_shared,
    only_batched,
    uses,
)
from stepbench.reports.statistics import mean_rows, median_rows
from stepbench.reports.wording import listing

_MOST_POINTS = 120
_COLUMNS = ["problem", "solver", "label", "cost", "median", "low", "high"]


def axes_of(comparison: Comparison, x: str | None, y: str) -> tuple[Metric, Metric]:
    """The cost and the measure that these names stand for."""
    cost, measure = comparison.cost(x or default_cost(comparison.runs)), comparison.metric(y)
    if not cost.is_cost or measure.is_cost or measure.name in ("memory", "exponent"):
        raise InputError("x must be a cost, such as seconds, and y a measure, such as gap")
    return cost, measure


def curves(comparison: Comparison, x: str | None = None, y: str = "gap") -> pd.DataFrame:
    """See `Results.curves`."""
    cost, measure = axes_of(comparison, x, y)
    runs, problems = comparison.runs, listing(comparison.runs.problem.unique())
    traces = comparison.results.checkpoints.assign(gap=comparison.results._gaps)
    if not {cost.column, measure.column} <= set(traces) or traces[measure.column].isna().all():
        raise NothingToShow(f"no run on {problems} has {cost.column} and {measure.name}")
    if cost.is_timed and only_batched(runs):
        raise NothingToShow("batched runs share their time; choose another x, such as iterations")
    paths = _paths(runs, traces, cost, measure)
    failed, used, draws = ~runs.status.isin(SUCCESSES), uses(runs, cost), draws_of(runs, measure)
    label, shared = runs.solver, is_shared(runs, cost)
    if cost.is_timed and runs.groupby(["problem", "solver"]).host.nunique().max() > 1:
        label = runs.solver + " on " + runs.host
    averaged = is_averaged(runs, measure)
    rising = bool(comparison.target and comparison.target.rising)
    hits = pd.Series(math.nan, runs.index)
    if measure.name == comparison.goal and rising == (measure.sign < 0):
        hits = comparison.results.costs(cost.column, comparison.target).mask(averaged)
    # As arrays, since pandas would cost a report ten times more than its curves do.
    failed, used, draws, shared, averaged, met, level = (
        column.to_numpy() for column in (failed, used, draws, shared, averaged, hits, runs.target)
    )
    found = {}
    for key, at in sorted(runs.groupby([runs.problem, runs.solver, label]).indices.items()):
        own = [paths[run] for run in at]
        spent, values = np.hstack(own)
        is_known = not (shared[at].any() or np.isnan(values).all())
        if is_known and (spent > 0).any() and used[at].any():
            goal = measure.sign * level[at[0]]
            curve = _curve(own, failed[at], draws[at], met[at], goal, averaged[at[0]])
            if (curve[0] > 0).any():
                found[key] = curve if measure.sign > 0 else np.vstack([curve[0], -curve[[1, 3, 2]]])
    if not found:
        raise NothingToShow(
            f"no solver on {problems} has a known count of {cost.label}{why_untimed(runs, cost)}"
        )
    names = np.repeat(np.array(list(found), object), [it.shape[1] for it in found.values()], axis=0)
    columns = [*names.T, *np.hstack(list(found.values()))]
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))


def why_untimed(runs: pd.DataFrame, cost: Metric) -> str:
    """In parentheses, why some of these runs have no time, if that is the cost."""
    said = set(runs.get("why_no_seconds", pd.Series()).dropna()) - {""}
    return f" (on some seed, {listing(said, '; or ')})" * bool(said and cost.is_timed)


def _paths(runs: pd.DataFrame, traces: pd.DataFrame, cost: Metric, measure: Metric) -> list[Array]:
    """For each run, a row of costs and a row of values, with lower as better."""
    run, spent, values = (traces[name].to_numpy() for name in ("run", cost.column, measure.column))
    in_time = ~(traces.seconds.to_numpy() > runs.budget_seconds.to_numpy()[run])
    # An infeasible point may have a low objective, but is no progress.
    sound = (traces.infeasibility <= FEASIBLE) & np.isfinite(traces.objective)
    # A solver logs nothing before its start.
    spent = np.where(np.isnan(spent) & (traces.iteration == 0), 0.0, spent)
    both = np.array([spent, np.where(sound, measure.sign * values, math.inf)], float)
    return np.split(both[:, in_time], np.searchsorted(run[in_time], range(1, len(runs))), axis=1)


def _curve(
    paths: list[Array],
    failed: Array,
    draws: Array,
    hits: Array,
    level: float,
    is_mean: bool,
) -> Array:
    """Rows of costs, of the median or mean of the values that the runs hold there, and of its ends.

    After its end a run keeps its last value, or if it failed, is infinitely bad. `hits` are the
    costs at which the runs first met the target `level`. The curve meets it at their median.
    """
    paths = [_known(path) for path in paths]
    costs = [_rising(path, hit, level) for path, hit in zip(paths, hits, strict=True)]
    arrival = median_rows(hits, np.zeros(len(hits), int))[0].item()
    grid = _grid(costs, arrival)
    values = np.full((len(paths), len(grid)), np.inf)
    for row, spent, path, has_failed in zip(values, costs, paths, failed, strict=True):
        if len(spent):
            row[:] = path[1, (np.searchsorted(spent, grid, side="right") - 1).clip(0)]
            row[(grid > spent[-1]) & has_failed & ~np.isnan(row)] = np.inf
    if math.isfinite(arrival):  # as in a table, a run that has been at the target counts as there
        values = np.where(
            (hits[:, None] <= grid) & (grid <= arrival), values.clip(max=level), values
        )
    by_draw = values
    if len(distinct := np.unique(draws)) < len(draws):
        by_draw = np.array([np.median(values[draws == draw], axis=0) for draw in distinct])
    place = np.tile(np.arange(len(grid)), len(by_draw))
    median, low, high = (mean_rows if is_mean else median_rows)(by_draw.ravel(), place)
    if not math.isnan(arrival):
        # With half the runs on each side of the target, a value on either side is a median.
        is_split = 2 * (values <= level).sum(axis=0) == len(values)
        nearest_above = np.where(values > level, values, np.inf).min(axis=0)
        median = np.where((grid < arrival) & (median <= level), nearest_above, median)
        is_due = is_split & (arrival < grid) & (grid < np.sort(hits)[len(hits) // 2])
        median = np.where((is_due | (grid == arrival)) & ~(median <= level), level, median)
    return np.array([grid, median, low, high])[:, ~np.isnan(median)]


def _known(path: Array) -> Array:
    """The checkpoints whose cost is known. From one that an unknown follows, the value is not."""
    is_unknown = np.isnan(path[0])
    if not is_unknown.any():
        return path
    path = np.hstack([[[0.0], [math.nan]], path]) if is_unknown[0] else path
    is_unknown = np.isnan(path[0])
    since = np.nextafter(np.roll(path[0], 1), math.inf)
    marked = np.array(
        [np.where(is_unknown, since, path[0]), np.where(is_unknown, math.nan, path[1])]
    )
    return marked[:, ~np.isnan(marked[0])]


def _rising(path: Array, hit: float, level: float) -> Array:
    """Costs that never fall, as a black box's times may: it starts anew for each checkpoint."""
    has_met = np.maximum.accumulate(path[1] <= level) & math.isfinite(hit)
    return np.minimum.accumulate(np.where(has_met, np.maximum(path[0], hit), path[0])[::-1])[::-1]


def _grid(costs: list[Array], arrival: float) -> Array:
    """About as many costs as one run has checkpoints, with the arrival and the last before it."""
    every, count = np.unique(np.concatenate(costs)), min(max(map(len, costs)), _MOST_POINTS)
    spread = every[np.linspace(0, len(every) - 1, count).round().astype(int)]
    if not math.isfinite(arrival):
        return np.unique([*spread, *every[:2]])
    return np.unique([*spread, *every[:2], *every[every < arrival][-1:], arrival])
