"""Draw a chart on matplotlib's axes."""

import math
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from stepbench.core.errors import InputError
from stepbench.core.points import Array
from stepbench.reports.charts.model import Axis, Chart, Series
from stepbench.reports.figures.axes import linear_axis, log_axis
from stepbench.reports.figures.style import Look, as_text, inches, set_title
from stepbench.reports.wording import natural_order

# Lines closer than this share of the height, nearly all along, coincide.
_CLOSE, _NEARLY_ALL = 0.01, 0.9


def paint(ax: Axes, chart: Chart, look: Look) -> None:
    """The lines that a legend lists have the gid `series`."""
    _scale(ax, "x", chart.x, [series.x for series in chart.series], look)
    _scale(ax, "y", chart.y, [series.y for series in chart.series], look)
    if look.title:
        set_title(ax, look.naming.label(chart.title), look.naming.labels.values())
    if chart.target is not None:
        ax.axhline(chart.target, color="0.55", linewidth=0.8, zorder=1)
    by_label = {series.label: series for series in chart.series}
    ordered = [by_label[label] for label in look.naming.sorted(natural_order(by_label))]
    _show_coinciding(ax, [_line(ax, series, look) for series in ordered])
    edge = ax.get_ylim()[0 if chart.missed_below else 1]
    for series in filter(lambda series: len(series.missed), ordered):
        cross = {"marker": "x", "color": look.style(series.solver)["color"], "clip_on": False}
        ax.scatter(series.missed, [edge] * len(series.missed), s=24, **cross)
    for fit in chart.fits:
        ax.plot(fit.x, fit.y, gid="fit", color=look.style(fit.solver)["color"], lw=6, alpha=0.25)


def _scale(ax: Axes, which: str, axis: Axis, values: list[Array], look: Look) -> None:
    scale, limits = getattr(look, f"{which}scale"), getattr(look, f"{which}lim")
    is_log, low = scale == "log" if scale else axis.log, axis.low
    if is_log and low <= 0:
        seen = np.concatenate(values)
        if not (low := seen[seen > 0].min(initial=math.inf)) <= axis.high:
            raise InputError(f"{axis.label} is never positive here, so it has no log scale")
    low, high = limits or (0.0 if axis.log and not is_log else low, axis.high)
    if not (0 if is_log else -math.inf) < low <= high < math.inf:
        raise InputError(f"{which}lim must rise, and on a log scale be positive: not {limits}")
    (log_axis if is_log else linear_axis)(ax, which, low, high)
    if limits:
        ax.set(**{f"{which}lim": limits})
    labels = look.naming.labels
    room = inches(ax) if which == "x" else ax.bbox.height / ax.figure.dpi
    size = mpl.rcParams["axes.labelsize"]
    shown = as_text(labels.get(axis.name, axis.label), 1.2 * room, size, labels.values())
    getattr(ax, f"set_{which}label")(shown.pop("text"), **shown)


def _line(ax: Axes, series: Series, look: Look) -> Line2D:
    style: dict[str, Any] = look.style(series.solver)
    kept = (series.x > 0) | (ax.get_xscale() != "log")
    x, y = series.x[kept], np.where(np.isfinite(series.y), series.y, np.nan)[kept]
    bottom, top = ax.get_ylim()
    if series.shape == "points":  # each is a result, so one beyond the axes shows at their edge
        style |= {"markevery": None, "clip_on": bool(look.xlim or look.ylim)}
        y = y if look.ylim else y.clip(bottom, top)
    elif len(x):
        left, right = ax.get_xlim()
        spots = (np.geomspace if ax.get_xscale() == "log" else np.linspace)(left, right, 101)
        style["markevery"] = np.unique(
            np.searchsorted(x, spots[style["markevery"]]).clip(max=len(x) - 1)
        )
    # Far beyond the limits, which the author may yet widen.
    if ax.get_yscale() == "log":
        bottom, top = bottom * 1e-16, top * 1e16
        y = y.clip(bottom)
    else:
        bottom, top = bottom - 100 * (top - bottom), top + 100 * (top - bottom)
    if look.bands and series.low is not None and series.high is not None:
        low, high = (
            np.where(np.isnan(y), y, end[kept].clip(bottom, top))
            for end in (series.low, series.high)
        )
        ax.fill_between(x, low, high, color=style["color"], alpha=0.14, linewidth=0)
    style["drawstyle"] = "steps-post" if series.shape == "steps" else "default"
    return ax.plot(x, y, label=look.naming.label(series.label), gid="series", **style)[0]


def _show_coinciding(ax: Axes, lines: list[Line2D]) -> None:
    """Widen each line that later ones would hide, so that it shows on both sides of them."""
    places, heights = np.linspace(0, 1, 50), []
    for line in lines:
        x, y = (ax.transData - ax.transAxes).transform(line.get_xydata()).T
        found = np.interp(places, x, y, np.nan, np.nan) if len(x) else places * np.nan
        heights.append(np.where(found >= 0, found, np.nan))
    for at, (line, own) in enumerate(zip(lines, heights, strict=True)):
        needed = max(_NEARLY_ALL * np.isfinite(own).sum(), 1)
        covers = sum((np.abs(other - own) < _CLOSE).sum() >= needed for other in heights[at + 1 :])
        line.set_linewidth(line.get_linewidth() * (1 + 0.9 * min(covers, 3)))
        line.set_markersize(line.get_markersize() * (1 + 0.3 * min(covers, 3)))
