"""A measure against iterations, oracle calls or time."""

import numpy as np
import pandas as pd

from stepbench.core.status import SUCCESSES, Status
from stepbench.reports.curves import axes_of, curves
from stepbench.reports.figures.axes import log_axis
from stepbench.reports.figures.style import Panel
from stepbench.reports.likeness import terms
from stepbench.reports.metrics import (
    FAILURES,
    Metric,
    draws_of,
    is_shared,
)
from stepbench.reports.notes import interval_name, work_rules
from stepbench.reports.wording import listing

# Gaps below this are rounding, or the very run that set the reference.
_SMALLEST = 1e-16


def convergence(panel: Panel, x: str | None = None, y: str = "gap") -> None:
    """The median of `y` over seeds with its interval, against the cost `x`."""
    runs, (cost, measure) = panel.comparison.runs, axes_of(panel.comparison, x, y)
    everything = curves(panel.comparison, x, y).query("cost > 0").set_index("cost")
    ran = runs.solver[runs.status.isin(SUCCESSES) & ~is_shared(runs, cost)]
    left_out = set(ran) - set(everything.solver)
    drawn = everything.index[np.isfinite(everything["median"])]
    log_axis(panel.ax, "x", drawn.min(), drawn.max())
    bottom, top = _scale_y(panel, everything, measure)
    for (label, solver), curve in everything.groupby(["label", "solver"]):
        style = panel.style(solver)
        shown = curve["median"].where(np.isfinite(curve["median"])).clip(lower=bottom)
        panel.line(curve.index, shown, label, style)
        if curve.low.notna().any():
            band = curve[["low", "high"]].clip(bottom, top).where(shown.notna(), axis=0)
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
