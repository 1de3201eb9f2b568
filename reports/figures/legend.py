"""One legend for all the panels of a figure."""

import math
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.transforms import offset_copy

from stepbench.reports.figures.style import Look, as_text, inches, is_default

_OURS, _SPACER = "stepbench-legend", " "
# Dashes need a long handle, and the rest makes up for that.
_COMPACT = {"handlelength": 2.4, "handletextpad": 0.4, "columnspacing": 0.9, "labelspacing": 0.3}


def share_legend(ax: Axes, look: Look, remark: str = "") -> Legend | None:
    """List the lines of every panel in the figure of `ax`, in place of an earlier such legend.

    It goes below the panels, or into the first where the author has left no room to be made.
    """
    figure: Any = ax.figure
    panels = [it for it in figure.axes if any(line.get_gid() == "series" for line in it.lines)]
    for old in [*figure.legends, *(panel.get_legend() for panel in panels)]:
        if old and old.get_gid() == _OURS:
            old.remove()
    # Panels of different studies may give one name two looks, which then both need an entry.
    lines: dict[str, dict[Any, Any]] = {}
    for line in (line for panel in panels for line in panel.lines if line.get_gid() == "series"):
        lines.setdefault(line.get_label(), {}).setdefault(
            (str(line.get_color()), line.get_marker()), line
        )
    if not lines:
        return None
    first = look.naming.labelled_order()
    names = sorted(lines, key=lambda name: first.index(name) if name in first else len(first))
    entries = [(name, line) for name in names for line in lines[name].values()]
    width = figure.bbox.width / figure.dpi
    options: dict[str, Any] = {
        key: it for key, it in _COMPACT.items() if is_default(f"legend.{key}")
    }
    is_constrained = figure.figure.get_constrained_layout()
    if not (is_constrained or _may_lay_out(figure)):
        return _legend(panels[0].legend, entries, inches(panels[0]), look, remark, options, 1)
    options |= {"frameon": False, "borderpad": 0}
    if len(figure.axes) > 1:
        make, options["loc"] = figure.legend, "outside " * is_constrained + "lower center"
    else:
        below = (ax.bbox.y0 - ax.xaxis.get_tightbbox().y0) / figure.dpi
        anchor = offset_copy(ax.transAxes, figure.figure, y=-below)
        options |= {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": anchor}
        make, width = ax.legend, inches(ax)
    for rows in range(1, len(entries) + 1):
        columns = math.ceil(len(entries) / rows)
        legend = _legend(make, entries, width, look, remark, options, columns)
        if columns == 1 or legend.get_window_extent().width <= (width - 0.1) * figure.dpi:
            break
        legend.remove()
    if not is_constrained:
        # A tight layout makes no room for a figure's legend, but does for a label of its height.
        points = 72 * legend.get_window_extent().height / figure.dpi
        figure.supxlabel(
            _SPACER, size=max(points - 0.8 * mpl.rcParams["font.size"], 1), usetex=False
        )
        figure.tight_layout()
    return legend


def _may_lay_out(figure: Any) -> bool:
    """Whether it is a plain grid of panels, which its author has not placed."""
    if figure is not figure.figure or len(figure.axes) < 2:
        return False
    is_plain = figure.subplotpars.bottom == mpl.rcParams["figure.subplot.bottom"]
    is_ours = figure.get_supxlabel() == ("" if is_plain else _SPACER)
    return is_ours and all(ax.get_subplotspec() for ax in figure.axes)


def _legend(
    make: Callable[..., Legend],
    entries: list[tuple[str, Any]],
    width: float,
    look: Look,
    remark: str,
    options: dict[str, Any],
    columns: int,
) -> Legend:
    # matplotlib fills columns first, while people read rows.
    entries = [entry for column in range(columns) for entry in entries[column::columns]]
    # The texts are set afterwards, since matplotlib hides those that start with an underscore.
    legend = make([line for _, line in entries], ["-"] * len(entries), ncols=columns, **options)
    size, labels = mpl.rcParams["legend.fontsize"], look.naming.labels.values()
    for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
        text.set(**as_text(name, width - 0.7, size, labels))
    if remark:
        legend.set_title(as_text(remark, width, size)["text"])
    legend.set_gid(_OURS)
    return legend
