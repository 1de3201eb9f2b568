"""Profiles over all problems."""

from typing import Literal

import numpy as np
import pandas as pd

from stepbench.core.options import checked
from stepbench.core.status import Status
from stepbench.reports.captions import target_text
from stepbench.reports.charts.model import Chart, Series, linear_axis, log_axis
from stepbench.reports.comparison import Comparison, is_patchy
from stepbench.reports.metrics import Metric, default_cost, is_shared
from stepbench.reports.notes import work_rules
from stepbench.reports.profiles import instance_costs, ratios, share_within
from stepbench.reports.wording import counted, listing


def performance_profile(
    comparison: Comparison, metric: str = "seconds", test: str = "target"
) -> Chart:
    """The share of instances solved within a factor of the best solver's cost."""
    cost = comparison.cost(metric)
    label = f"{cost.label} over the best solver's"
    return _chart(
        comparison, ratios(_costs(comparison, cost, test)), "Performance profile", label, cost, test
    )


def data_profile(comparison: Comparison, metric: str | None = None, test: str = "target") -> Chart:
    """The share of instances solved within a budget."""
    cost = comparison.cost(metric or default_cost(comparison.runs))
    return _chart(
        comparison,
        _costs(comparison, cost, test),
        "Data profile",
        f"budget in {cost.label}",
        cost,
        test,
    )


def _costs(comparison: Comparison, metric: Metric, test: str) -> pd.DataFrame:
    converged = checked("test", test, Literal["target", "converged"]) == "converged"
    return instance_costs(comparison, metric, converged)


def _chart(
    comparison: Comparison, values: pd.DataFrame, title: str, label: str, metric: Metric, test: str
) -> Chart:
    seen = values.to_numpy()[np.isfinite(values) & (values > 0)]
    first, last = (seen.min(), seen.max() * 1.5) if len(seen) else (1.0, 2.0)
    series = []
    for solver in values:
        steps = share_within(values[solver])
        x = np.array([first, *np.maximum(steps.index, first), last])
        y = np.array([0.0, *steps, steps.iloc[-1] if len(steps) else 0.0])
        # Markers fall on vertices, so flat stretches get some.
        grid = np.union1d(x, np.geomspace(first, last, 40))
        shares = y[np.searchsorted(x, grid, side="right") - 1]
        series.append(Series(solver, solver, grid, shares, shape="steps"))
    runs = comparison.runs
    targets = listing((target_text(comparison, it) for it in runs.target.unique()), " or ")
    goal, problems = comparison.goal, set(values.index.get_level_values("problem"))
    notes = [
        f"{counted(len(values), 'instance')} of {counted(len(problems), 'problem')}.",
        f"Solved: {'a gap' if goal == 'gap' else goal} of {targets}."
        if test == "target"
        else "Solved: converged.",
        *work_rules(runs, metric),
    ]
    if is_patchy(runs[runs.status != Status.SKIPPED]):
        notes.append("Not run counts as not solved.")
    if unsettled := set(runs.problem.unique()) - problems:
        notes.append(f"Left out, with no settled reference: {listing(unsettled)}.")
    left_out = ""
    if absent := set(runs.solver[~is_shared(runs, metric)].unique()) - set(values):
        notes.append(left_out := f"No count: {listing(absent)}.")
    across = log_axis(label, first, last)
    return Chart(title, across, linear_axis("share solved", 0, 1), series, notes, left_out=left_out)
