"""Profiles over all problems."""

from typing import Literal

import numpy as np
import pandas as pd

from stepbench.core.options import checked
from stepbench.core.status import Status
from stepbench.reports.captions import target_text
from stepbench.reports.comparison import is_patchy
from stepbench.reports.figures.axes import log_axis
from stepbench.reports.figures.style import Panel
from stepbench.reports.metrics import Metric, default_cost, is_shared
from stepbench.reports.notes import work_rules
from stepbench.reports.profiles import instance_costs, ratios, share_within
from stepbench.reports.wording import counted, listing


def performance_profile(panel: Panel, metric: str = "seconds", test: str = "target") -> None:
    """The share of instances solved within a factor of the best solver's cost."""
    cost = panel.comparison.cost(metric)
    label = f"{cost.label} over the best solver's"
    _draw(panel, ratios(_costs(panel, cost, test)), "Performance profile", label, cost, test)


def data_profile(panel: Panel, metric: str | None = None, test: str = "target") -> None:
    """The share of instances solved within a budget."""
    cost = panel.comparison.cost(metric or default_cost(panel.comparison.runs))
    _draw(panel, _costs(panel, cost, test), "Data profile", f"budget in {cost.label}", cost, test)


def _costs(panel: Panel, metric: Metric, test: str) -> pd.DataFrame:
    converged = checked("test", test, Literal["target", "converged"]) == "converged"
    return instance_costs(panel.comparison, metric, converged)


def _draw(
    panel: Panel, values: pd.DataFrame, title: str, label: str, metric: Metric, test: str
) -> None:
    seen = values.to_numpy()[np.isfinite(values) & (values > 0)]
    first, last = (seen.min(), seen.max() * 1.5) if len(seen) else (1.0, 2.0)
    log_axis(panel.ax, "x", first, last)
    panel.ax.set_ylim(-0.03, 1.03)
    for solver in values:
        steps = share_within(values[solver])
        x = np.array([first, *np.maximum(steps.index, first), last])
        y = np.array([0.0, *steps, steps.iloc[-1] if len(steps) else 0.0])
        # Markers fall on vertices, so flat stretches get some.
        grid = np.union1d(x, np.geomspace(first, last, 40))
        shares = y[np.searchsorted(x, grid, side="right") - 1]
        panel.line(grid, shares, solver, panel.style(solver), drawstyle="steps-post")
    runs = panel.comparison.runs
    targets = listing((target_text(panel.comparison, it) for it in runs.target.unique()), " or ")
    goal, problems = panel.comparison.goal, set(values.index.get_level_values("problem"))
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
    if absent := set(runs.solver[~is_shared(runs, metric)].unique()) - set(values):
        notes.append(f"No count: {listing(absent)}.")
    panel.finish(title, label, "share solved", notes)
