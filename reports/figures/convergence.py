"""A measure against iterations, oracle calls or time."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stepbench.core.errors import InputError
from stepbench.core.status import FEASIBLE, SUCCESSES, Status
from stepbench.reports.figures.axes import log_axis
from stepbench.reports.figures.style import Panel
from stepbench.reports.likeness import terms
from stepbench.reports.metrics import (
    FAILURES,
    Metric,
    NothingToShow,
    default_cost,
    draws_of,
    is_shared,
    only_batched,
    uses,
)
from stepbench.reports.notes import interval_name, work_rules
from stepbench.reports.statistics import median_intervals
from stepbench.reports.wording import listing

_MOST_POINTS = 100
# Gaps below this are rounding, or the very run that set the reference.
_SMALLEST = 1e-16
_FLIP = {"low": "high", "high": "low"}


def convergence(panel: Panel, x: str | None = None, y: str = "gap") -> None:
    """The median of `y` over seeds with its interval, against the cost `x`."""
    runs, traces = panel.comparison.runs, panel.comparison.results.traces
    cost, measure = map(panel.comparison.metric, [x or default_cost(runs), y])
    if not cost.is_cost or measure.is_cost or measure.name in ("memory", "exponent"):
        raise InputError("x must be a cost, such as seconds, and y a measure, such as gap")
    if not {cost.column, measure.column} <= set(traces) or traces[measure.column].isna().all():
        raise NothingToShow(f"no run on {runs.problem.iloc[0]} has {cost.name} and {measure.name}")
    if cost.is_timed and only_batched(runs):
        raise NothingToShow("batched runs share their time; choose another x, such as iterations")
    curves, left_out = _curves(runs, traces, cost, measure)
    if not curves:
        raise NothingToShow(f"no run on {runs.problem.iloc[0]} has a known count of {cost.label}")
    everything = pd.concat(curves.values())
    drawn = everything.index[np.isfinite(everything["median"])]
    log_axis(panel.ax, "x", drawn.min(), drawn.max())
    bottom, top = _scale_y(panel, everything, measure)
    for (label, solver), curve in curves.items():
        style = panel.style(solver)
        shown = curve["median"].where(np.isfinite(curve["median"])).clip(lower=bottom)
        panel.line(curve.index, shown, label, style)
        if curve.low.notna().any():
            band = curve.clip(bottom, top).where(shown.notna())
            panel.band(curve.index, band.low, band.high, style)
    sizes, draws = runs.groupby("solver").size(), draws_of(runs, measure).groupby(runs.solver)
    interval = interval_name(draws.nunique())
    notes = [
        f"Median and {interval} of {listing(sizes, ' or ')} seeds." if interval else "One seed."
    ]
    if measure.name == "gap" and panel.comparison.unsettled:
        notes.append("The reference is not settled, so true gaps may be larger.")
    if measure.name == panel.comparison.goal:
        panel.ax.axhline(runs.target.iloc[0], color="0.55", linewidth=0.8, zorder=1)
        notes.append("Grey line: the target.")
    failed = runs.solver[runs.status.isin(FAILURES)].value_counts()
    if len(failed):
        notes.append(f"Failed: {listing(f'{s} ({n}/{sizes[s]})' for s, n in failed.items())}.")
    for status in (Status.STALLED, Status.SKIPPED):
        if len(solvers := runs.solver[runs.status == status]):
            notes.append(f"{status.capitalize()}: {listing(solvers)}.")
    if len(unlike := set(terms(runs, cost.is_timed))) > 1:
        notes.append(f"Not alike, but run {listing(unlike, '; ')}.")
    notes += work_rules(runs, cost)
    if left_out:
        notes.append(f"No count of {cost.label}: {listing(left_out)}.")
    panel.finish(runs.problem.iloc[0], cost.label, measure.label.removeprefix("final "), notes)


def _curves(
    runs: pd.DataFrame, traces: pd.DataFrame, cost: Metric, measure: Metric
) -> tuple[dict[tuple[str, str], pd.DataFrame], list[str]]:
    """A curve for each label and solver, and the solvers that have none."""
    # An infeasible point may have a low objective, but is no progress.
    sound = (traces.infeasibility <= FEASIBLE) & traces[measure.column].notna()
    values = np.where(sound, measure.sign * traces[measure.column], np.inf)
    checkpoints = np.array([traces.iteration, traces[cost.column], values], float)
    rows_of = traces.groupby("run").indices
    failed, used = ~runs.status.isin(SUCCESSES), uses(runs, cost)
    label, shared = runs.solver, is_shared(runs, cost)
    if cost.is_timed and runs.groupby("solver").host.nunique().max() > 1:
        label = runs.solver + " on " + runs.host
    curves, left_out, draws = {}, [], draws_of(runs, measure)
    for key, members in runs.groupby([label, "solver"]).groups.items():
        if shared[members].any():
            continue
        paths = [checkpoints[:, rows_of.get(run, [])] for run in members]
        steps, spent, _ = np.hstack(paths)
        if np.isnan(spent).any() or not (steps * spent).any() or not used[members].any():
            left_out += [] if failed[members].all() else [key[0]]
            continue
        curve = median_curve(paths, failed[members], draws[members].to_numpy())
        curves[key] = curve if measure.sign > 0 else -curve.rename(columns=_FLIP)
    return curves, left_out


def median_curve(
    paths: list[NDArray[np.float64]], failed: Iterable[bool], draws: NDArray[np.int64]
) -> pd.DataFrame:
    """The median value and its interval at each checkpoint, indexed by the median cost there.

    A path has rows of iterations, costs and values. After its end a run keeps its last value,
    or if it failed, is infinitely bad. The curve ends where the median run does.
    """
    traced = [path for path in paths if path.size]
    ends = sorted(path[0, -1] for path in traced if path[0, -1] > 0)
    grid = np.unique(np.concatenate([path[0] for path in traced]))
    grid = grid[(grid > 0) & (grid <= ends[len(ends) // 2])]
    grid = grid[np.unique(np.linspace(0, len(grid) - 1, _MOST_POINTS).round().astype(int))]
    values = np.full((len(paths), len(grid)), np.inf)
    for row, (steps, _, measured), has_failed in zip(values, paths, failed, strict=True):
        if len(steps):
            row[:] = np.interp(grid, steps, measured)
            row[(grid > steps[-1]) & has_failed] = np.inf
    costs = np.median([np.interp(grid, steps, spent) for steps, spent, _ in traced], axis=0)
    if len(distinct := np.unique(draws)) < len(draws):
        values = np.array([np.median(values[draws == draw], axis=0) for draw in distinct])
    place = np.tile(np.arange(len(grid)), len(values))
    return median_intervals(pd.Series(values.ravel()), place).set_axis(costs)[costs > 0]


def _scale_y(panel: Panel, curves: pd.DataFrame, measure: Metric) -> tuple[float, float]:
    """Set limits that a diverging run cannot stretch, and return bounds to clip bands at."""
    medians = curves["median"][np.isfinite(curves["median"])]
    traces = panel.comparison.results.traces
    start = traces[measure.column][traces.iteration == 0].max()
    if measure.floor is None:
        low, high = (medians.min(), medians.max()) if len(medians) else (0.0, 1.0)
        high = min(high, start + (start - low)) if measure.sign > 0 and start > low else high
        margin = 0.05 * (high - low) or 0.05
        panel.ax.set_ylim(low - margin, high + margin)
        return low - 2 * margin, high + margin
    results, target = panel.comparison.results, panel.comparison.results.runs.target.iloc[0]
    target = panel.comparison.runs.target.iloc[0] if panel.comparison.goal == "gap" else target
    start = start if start > 0 else 1.0
    low = max(np.fmin(medians[medians > 0].min(), start), _SMALLEST * start)
    if measure.name == "gap":
        # Far below the target, a gap from the best value found mostly shows who found it.
        low = min(low if results.references.known.all() else max(low, target / 1e3), target)
    log_axis(panel.ax, "y", low / 1.5, np.fmax(medians[medians <= 100 * start].max(), start))
    return _SMALLEST * low, panel.ax.get_ylim()[1]
