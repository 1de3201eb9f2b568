"""A row of `Comparison.cells` as text."""

import math
from typing import Any

from stepbench.reports.comparison import STATUSES
from stepbench.reports.layout import Number, figures
from stepbench.reports.metrics import Metric


def measured(cell: Any, metric: Metric, interval: bool = True) -> Number:
    """The median with its interval, or a word for why there is none."""
    if cell.shared:
        return Number("shared")
    if metric.name == "exponent" and not math.isinf(cell.median) and cell.fit != "power":
        rate = f"[{cell.rate:.{3 - int(math.log10(1 - cell.rate))}f}]" if cell.rate < 1 else ""
        return Number(cell.fit, cell.median, rate, cell.best)
    if not math.isfinite(cell.median) or cell.unused:
        return Number("unused" if math.isfinite(cell.median) else figures(cell.median))
    digits = 7 if metric.name == "objective" else 3
    ends = (f"{end}" if math.isinf(end) else figures(end, digits) for end in (cell.low, cell.high))
    detail = f"[{', '.join(ends)}]" if interval and not math.isnan(cell.low) else ""
    text = f"{cell.median:.2f}" if metric.name == "exponent" else figures(cell.median, digits)
    return Number(text, metric.sign * cell.median, detail, cell.best)


def mishaps(cell: Any) -> list[str]:
    return [f"{getattr(cell, status)} {status}" for status in STATUSES if getattr(cell, status)]
