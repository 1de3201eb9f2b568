"""A row of `Comparison.cells` as text."""

import math
from typing import Any

from stepbench.reports.comparison import STATUSES
from stepbench.reports.exponent_cells import why_no_fit
from stepbench.reports.layout import Number, figures
from stepbench.reports.metrics import Metric


def measured(cell: Any, metric: Metric, interval: bool = True) -> Number:
    """The median with its interval and marks, or a word for why there is none."""
    if cell.skipped == cell.runs:
        return Number("skipped")
    if cell.shared or cell.unused:
        return Number("shared" if cell.shared else "unused")
    if metric.name == "exponent" and not math.isinf(cell.median) and cell.fit != "power":
        if cell.fit == "no fit":
            return Number(cell.fit, cell.median, why_no_fit(cell))
        rate = f"[{cell.rate:.{3 - int(math.log10(1 - cell.rate))}f}]" if cell.rate < 1 else ""
        return Number(cell.fit, cell.median, rate, cell.best)
    if not math.isfinite(cell.median):
        return Number(figures(cell.median))
    if metric.name == "gap" and cell.median < (floor := metric.floor or 0):  # only rounding differs
        return Number(f"<{floor:g}", floor, "", cell.best, cell.not_worse)
    digits = 7 if metric.name == "objective" else 3
    ends = (figures(end, digits) for end in (cell.low, cell.high))
    detail = f"[{', '.join(ends)}]" if interval and not math.isnan(cell.low) else ""
    text = f"{cell.median:.2f}" if metric.name == "exponent" else figures(cell.median, digits)
    return Number(text, metric.sign * cell.median, detail, cell.best, cell.not_worse)


def mishaps(cell: Any) -> list[str]:
    """How runs ended, if not as planned. Those that had met the target failed `later`."""
    if not (cell.failed or cell.stalled or cell.skipped):
        return []
    found = []
    for status in STATUSES if cell.skipped < cell.runs else ():
        later = getattr(cell, f"{status}_later", 0)
        found += [(getattr(cell, status) - later, f"{status}"), (later, f"{status} later")]
    return [f"{number} {what}" for number, what in found if number]
