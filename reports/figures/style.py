"""One look for all figures: a solver's line, log axes, and a legend that covers no curve."""

import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from stepbench.reports.comparison import Comparison
from stepbench.reports.notes import precision
from stepbench.reports.wording import natural_order

_FONT = "DejaVu Sans"
THEME = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper"),
    "font.sans-serif": [_FONT, "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "savefig.dpi": 200,
    "svg.hashsalt": "stepbench",
}
# Okabe and Ito's colours without the yellow, and Tol's wine. The lengths of the three lists
# share no factor, so 45 solvers differ by dash and marker alone.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9", "#882255"]
_DASHES = ["-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (3, 1, 1, 1, 1, 1))]
_MARKERS = "os^Dv<X>P"
_LEGEND_POINTS = 8
# An average character of the legend, in inches.
_CHARACTER = 0.58 * _LEGEND_POINTS / 72


@contextmanager
def themed() -> Iterator[None]:
    """Without matplotlib's warning for each character that the font lacks: see `undrawable`."""
    with mpl.rc_context(THEME), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def undrawable(names: Iterable[str]) -> list[str]:
    """The names with a character that the font lacks."""
    known = font_manager.get_font(font_manager.findfont(_FONT)).get_charmap()
    return [name for name in names if any(ord(c) not in known for c in "".join(name.split()))]


@dataclass(frozen=True)
class Panel:
    """Axes, the runs to draw on them, and each solver's place in the list of styles."""

    ax: Axes
    comparison: Comparison
    slots: dict[str, int]
    remark: str = ""

    def style(self, solver: str) -> dict[str, Any]:
        return style(self.slots[solver])

    def finish(self, title: str, x: str, y: str, notes: Iterable[str] = ()) -> None:
        """Label the axes, and put the legend and any notes below them."""
        ax = self.ax
        ax.set(xlabel=x, ylabel=y)
        ax.grid(color="0.92", linewidth=0.6)
        set_title(ax, title)
        width = _inches(ax)
        series = {line.get_label(): line for line in ax.lines if line.get_gid() == "series"}
        lines = [series[label] for label in natural_order(series)]
        labels = [_fill(line.get_label(), width - 0.6) for line in lines]
        longest = max((len(row) for label in labels for row in label.splitlines()), default=1)
        columns = max(1, int((width + 0.4) / (longest * _CHARACTER + 0.55)))
        remarks = " ".join(filter(None, [*notes, self.remark])) + precision(self.comparison.runs)
        legend = ax.legend(
            lines,
            ["-"] * len(lines),  # set below, since matplotlib hides labels that start with _
            title=_fill(remarks, width + 0.3),
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=ax.transAxes + ScaledTranslation(0, -0.46, ax.figure.dpi_scale_trans),
            ncols=columns,
            frameon=False,
            fontsize=_LEGEND_POINTS,
            title_fontsize=_LEGEND_POINTS - 0.5,
            handlelength=3.2,
            columnspacing=1.0,
            borderpad=0,
        )
        legend.get_title().set(parse_math=False, color="0.3")
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, parse_math=False)

    def line(self, x: Any, y: Any, label: str, style: dict[str, Any], **keywords: Any) -> None:
        """A curve that the legend lists, on axes whose limits are set."""
        style = style | keywords
        if style["markevery"] is not None:
            left, right = self.ax.get_xlim()
            spots = np.geomspace(left, right, 101)[style["markevery"]]
            style["markevery"] = np.unique(np.searchsorted(x, spots).clip(max=len(x) - 1))
        self.ax.plot(x, y, label=label, gid="series", **style)

    def band(self, x: Any, low: Any, high: Any, style: dict[str, Any]) -> None:
        self.ax.fill_between(x, low, high, color=style["color"], alpha=0.14, linewidth=0)


def slots(solvers: Iterable[str], first: Iterable[str] = ()) -> dict[str, int]:
    return {name: at for at, name in enumerate(dict.fromkeys([*first, *natural_order(solvers)]))}


def style(slot: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[slot % len(_COLOURS)],
        "linestyle": _DASHES[slot % len(_DASHES)],
        "marker": _MARKERS[slot % len(_MARKERS)],
        "markersize": 4.5,
        "markerfacecolor": "white",
        "markeredgewidth": 1.0,
        "linewidth": 1.4,
        # In percent of the x axis. Staggered, so that solvers with the same curve both show.
        "markevery": slice(4 + 8 * slot % 21, None, 21),
    }


def set_title(ax: Axes, title: str) -> None:
    ax.set_title(_fill(title, _inches(ax) * 0.85), parse_math=False, fontsize=9.5, y=1.01)


def _inches(ax: Axes) -> float:
    return float(ax.get_position(original=True).width * ax.figure.get_figwidth())


def _fill(text: str, inches: float) -> str:
    width = max(int(inches / _CHARACTER), 12)
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())
