"""Tables as CSV."""

import math

import pandas as pd

from stepbench.reports.comparison import Comparison
from stepbench.reports.escaping import spreadsheet_text
from stepbench.reports.metrics import Metric

_CELL = ["median", "low", "high", "best", "rank", "runs", "reached", "failed", "skipped"]
_SETTING = ["budget_iterations", "budget_seconds", "tolerance", "backend", "dtype", "threads"]


def as_csv(comparison: Comparison, metrics: list[Metric]) -> str:
    """A row per cell, in full precision, with what a caption would say in further columns."""
    parts = [comparison.cells(metric).assign(metric=metric.name) for metric in metrics]
    cells = pd.concat(parts, ignore_index=True)
    cells.loc[cells.unused, ["median", "low", "high"]] = math.nan  # or 0 calls would sort first
    setting = comparison.runs.groupby(["problem", "solver"])[_SETTING].first()
    cells = cells.join(setting, on=["problem", "solver"]).rename(columns={"host": "machine"})
    processors = comparison.runs.groupby("host").processor.first()
    cells["processor"] = cells.machine.map(processors)  # these two only for times
    names = ["problem", "solver", "machine"]
    cells[names] = cells[names].map(spreadsheet_text)
    columns = ["problem", "solver", "metric", *_CELL, "target", *_SETTING, "machine", "processor"]
    columns += ["fit", "rate"] * ("fit" in cells)
    columns += ["batched"] * bool(cells.batched.any())
    return str(cells[columns].to_csv(index=False)).rstrip("\n")
