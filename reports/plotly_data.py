"""Charts as the data that the report hands to Plotly, and Plotly itself."""

import base64
import colorsys
import gzip
import json
import math
import re
from functools import cache
from typing import Any

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from stepbench.core.points import Array
from stepbench.reports.charts.model import Axis, Chart, Series
from stepbench.reports.figures.style import style
from stepbench.reports.gallery import Card, Drawn
from stepbench.reports.wording import natural_order, wrapped

_DASHES = ["solid", "dash", "dot", "dashdot", "longdashdot"]
_SYMBOLS = ["circle", "square", "triangle-up", "diamond", "triangle-down", "triangle-left"]
_SYMBOLS += ["x", "triangle-right", "cross"]
# In characters, what fits a phone.
_LINE = 36
_DARK_LIGHTNESS = 0.62


@cache
def packed_library() -> str:
    """Plotly's own bundle, from its Python package. Unpacked, it would nearly fill 5 MB."""
    from plotly.offline import get_plotlyjs

    return _packed(get_plotlyjs())


def packed_charts(cards: list[Card], slots: dict[str, int]) -> str:
    """For each card its views, and for each of those a chart per target."""
    data = [[[_drawn(it, slots) for it in view] for view in card.views] for card in cards]
    return _packed(json.dumps(data, separators=(",", ":"), allow_nan=False))


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _drawn(drawn: Drawn, slots: dict[str, int]) -> dict[str, Any]:
    chart, command = drawn
    if isinstance(chart, str):
        return {"command": command, "notes": f"No chart at this target: {chart}."}
    by_label = {series.label: series for series in chart.series}
    return {
        "command": command,
        "notes": " ".join(chart.notes),
        "title": _text(chart.title),
        "x": _axis(chart.x),
        "y": _axis(chart.y),
        "target": None if chart.target is None else float(chart.target),
        "missedBelow": bool(chart.missed_below),
        "series": [_series(by_label[name], chart, slots) for name in natural_order(by_label)],
        "fits": [_series(fit, chart, slots) for fit in chart.fits],
    }


def _axis(axis: Axis) -> dict[str, Any]:
    return {"label": _text(axis.label), "log": bool(axis.log), "range": [axis.low, axis.high]}


def _series(series: Series, chart: Chart, slots: dict[str, int]) -> dict[str, Any]:
    """A line that stands for several solvers, as of a grid, takes a slot of its own."""
    slot = slots.setdefault(series.solver, len(slots))
    # On a linear axis, the values may differ only in their last digits.
    digits = 5 if chart.y.log or series.shape == "steps" else 10
    ends = {"y": series.y, "low": series.low, "high": series.high}
    return {
        "name": _text(series.label),
        "shape": series.shape,
        "x": _numbers(series.x, 7),
        **{key: _numbers(values, digits) for key, values in ends.items() if values is not None},
        "missed": _numbers(series.missed, 7),
        "colours": _colours(style(slot)["color"]),
        "dash": _DASHES[slot % len(_DASHES)],
        "symbol": _SYMBOLS[slot % len(_SYMBOLS)],
    }


def _numbers(values: Array, digits: int) -> list[float | None]:
    plain = np.asarray(values, float).tolist()
    return [float(f"{it:.{digits}g}") if math.isfinite(it) else None for it in plain]


@cache
def _colours(colour: str) -> dict[str, str]:
    hue, lightness, saturation = colorsys.rgb_to_hls(*to_rgb(colour))
    lighter = max(lightness, _DARK_LIGHTNESS) if saturation else 0.9
    return {"light": colour, "dark": to_hex(colorsys.hls_to_rgb(hue, lighter, saturation))}


def _text(text: str) -> str:
    """Plotly reads tags, `%{...}` and `$...$` in its labels, and numeric entities as text."""
    lines = wrapped(" ".join(text.split()), _LINE)
    return "<br>".join(re.sub("[&<>%$]", lambda it: f"&#{ord(it[0])};", line) for line in lines)
