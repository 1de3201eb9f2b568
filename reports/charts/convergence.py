"""A measure against iterations, oracle calls or time."""

from collections import Counter

import numpy as np
import pandas as pd

from stepbench.core.status import SUCCESSES, Status
from stepbench.reports.charts.model import Axis, Chart, Series, linear_axis, log_axis
from stepbench.reports.comparison import Comparison
from stepbench.reports.curves import axes_of, curves, why_untimed
from stepbench.reports.metrics import FAILURES, Metric, draws_of, is_averaged, is_shared
from stepbench.reports.notes import interval_name, work_rules
from stepbench.reports.wording import listing

# Gaps below this are rounding, or the very run that set the reference.
_SMALLEST = 1e-16


def convergence(comparison: Comparison, x: str | None = None, y: str = "gap") -> Chart:
    """The median of `y` over seeds with its interval, against the cost `x`."""
    runs, (cost, measure) = comparison.runs, axes_of(comparison, x, y)
    found = curves(comparison, x, y)
    numbers = found[["cost", "median", "low", "high"]].to_numpy().T
    series = [
        Series(solver, label, *numbers[: 2 if np.isnan(numbers[2, at]).all() else 4, at])
        for (label, solver), at in sorted(found.groupby(["label", "solver"]).indices.items())
    ]
    drawn = found[(found.cost > 0) & np.isfinite(found["median"])]
    up = _vertical(comparison, drawn["median"], measure)
    # A curve that has left by the lower edge needs no further room.
    shown = drawn.cost[~(drawn.groupby("label")["median"].shift() < up.low)]
    across = log_axis(cost.label, shown.min(), shown.max(), cost.name)
    target = runs.target.iloc[0] if measure.name == comparison.goal else None
    ran = runs.solver[runs.status.isin(SUCCESSES) & ~is_shared(runs, cost)]
    notes = _notes(comparison, cost, measure)
    absent = set(ran) - {it.solver for it in series}
    lacking = absent - set(runs.solver[runs[measure.column].notna()]) if measure.is_score else set()
    why = why_untimed(runs[runs.solver.isin(absent - lacking)], cost)
    missing = {measure.name: lacking, f"count of {cost.label}{why}": absent - lacking}
    left_out = " ".join(f"No {what}: {listing(who)}." for what, who in missing.items() if who)
    notes += [left_out] * bool(left_out)
    return Chart(runs.problem.iloc[0], across, up, series, notes, target, left_out=left_out)


def _notes(comparison: Comparison, cost: Metric, measure: Metric) -> list[str]:
    runs = comparison.runs
    sizes, draws = runs.groupby("solver").size(), draws_of(runs, measure).groupby(runs.solver)
    interval = interval_name(draws.nunique())
    notes = [
        f"Median and {interval} of {listing(sizes, ' or ')} seeds." if interval else "One seed."
    ]
    if is_averaged(runs, measure).any():
        notes = [f"Mean and range of {listing(draws.nunique(), ' or ')} folds."]
    if measure.name == "gap" and comparison.unsettled:
        notes.append("The reference is not settled, so true gaps may be larger.")
    if measure.name == comparison.goal:
        notes.append("Grey line: the target.")
    ends = list(zip(runs.solver.tolist(), runs.status.tolist(), strict=True))
    if failed := Counter(solver for solver, end in ends if end in FAILURES):
        notes.append(f"Failed: {listing(f'{s} ({n}/{sizes[s]})' for s, n in failed.items())}.")
    for status in (Status.STALLED, Status.SKIPPED):
        if solvers := [solver for solver, end in ends if end == status]:
            notes.append(f"{status.capitalize()}: {listing(solvers)}.")
    if len(unlike := set(comparison.terms(cost.is_timed))) > 1:
        notes.append(f"Not alike, but run {listing(unlike, '; ')}.")
    return notes + work_rules(runs, cost)


def _vertical(comparison: Comparison, medians: pd.Series, measure: Metric) -> Axis:
    """With limits that a diverging run cannot stretch."""
    results, label = comparison.results, measure.label.removeprefix("final ")
    start = results.traces[measure.column][results.traces.iteration == 0].max()
    low, high = medians.min(), medians.max()
    spans_decades = measure.is_score and measure.sign > 0 and 0 < 100 * low < high
    if measure.floor is None and not spans_decades:
        high = min(high, start + (start - low)) if measure.sign > 0 and start > low else high
        return linear_axis(label, low, high, measure.name)
    start = start if start > 0 else high if spans_decades else 1.0
    low = max(np.fmin(medians[medians > 0].min(), start), _SMALLEST * start)
    if measure.name == "gap":
        target = (comparison if comparison.goal == "gap" else results).runs.target.iloc[0]
        # Far below the target, a gap from the best value found mostly shows who found it.
        low = low if results.references.known.all() else max(low, target / 1e3)
        low = min(low, target) or low
    high = np.fmax(medians[medians <= 100 * start].max(), start)
    return log_axis(label, low / 1.5, high, measure.name)
