"""What each kind of figure shows. A kind is a function of a comparison, with its options."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from stepbench.reports.charts import complexity, convergence, profiles, sweeps
from stepbench.reports.charts.model import Chart
from stepbench.reports.comparison import Comparison
from stepbench.reports.metrics import get_metric
from stepbench.reports.notes import precision
from stepbench.reports.places import ranking

LINES: dict[str, Callable[..., Chart]] = {
    "convergence": convergence.convergence,
    "complexity": complexity.complexity,
    "sensitivity": sweeps.sensitivity,
    "performance-profile": profiles.performance_profile,
    "data-profile": profiles.data_profile,
    "scaling": sweeps.scaling,
}
MOST_CURVES = 16


def chart(kind: str, comparison: Comparison, crowded: bool = False, **options: Any) -> Chart:
    """The chart with all its notes. Unless `crowded`, it has only the best of many solvers."""
    remark, count = "", comparison.runs.solver.nunique()
    if count > MOST_CURVES and not crowded and kind != "sensitivity":  # one curve for many
        metric = get_metric("gap" if comparison.unjudged else "iterations")
        best = list(ranking(comparison.cells(metric).assign(void=False)).index[:MOST_CURVES])
        remark = f"The best {MOST_CURVES} of {count} solvers by {metric.label}."
        comparison = Comparison(comparison.results.select(solvers=best), comparison.target)
    found = LINES[kind](comparison, **options)
    notes = [*found.notes, remark, precision(comparison.runs).strip()]
    return replace(found, notes=list(filter(None, notes)), remark=remark)
