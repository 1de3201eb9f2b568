"""The two kinds of panel that the claims' figures are made of."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stepbench.reports.figures.axes import log_axis
from stepbench.reports.figures.style import style

GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.9, "linestyle": (0, (2, 2)), "zorder": 0}


def panels(columns: int, rows: int = 1, height: float = 3.3) -> tuple[Figure, list[Axes]]:
    figure = Figure((min(3.2 + 2.7 * columns, 10), height * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def curves(ax: Axes, frame: pd.DataFrame, x: str, y: str, by: str, log: str = "xy") -> None:
    """A line for each value of `by`: the median at each x, in a band of the seeds' range."""
    for slot, (name, own) in enumerate(frame.groupby(by, sort=False)):
        values = own.groupby(x)[y].agg(["median", "min", "max"])
        look = style(slot) | {"markevery": max(1, len(values) // 8)}
        ax.plot(values.index, values["median"], label=name, **look)
        ax.fill_between(
            values.index, values["min"], values["max"], color=look["color"], alpha=0.14, linewidth=0
        )
    for which, column in (("x", x), ("y", y)):
        if which in log:
            scale_logarithmically(ax, which, frame[column])


def dots(ax: Axes, frame: pd.DataFrame, x: str, row: str, by: str | None = None) -> None:
    """A row of dots, one per seed, for each value of `row`, on a log axis.

    Infinite values are crosses at the right edge.
    """
    rows = list(frame[row].unique())
    groups = list(frame.groupby(by, sort=False)) if by else [(None, frame)]
    scale_logarithmically(ax, "x", frame[x])
    left, right = ax.get_xlim()
    ax.set_xlim(left, edge := right * (right / left) ** 0.06)
    for slot, (name, own) in enumerate(groups):
        look = style(slot) | {"linestyle": "none", "markevery": None, "markerfacecolor": "none"}
        heights = own[row].map(rows.index) + 0.7 * ((slot + 0.5) / len(groups) - 0.5)
        ax.plot(own[x], heights, label=name, **look)
        if len(missed := heights[np.isinf(own[x])]):
            ax.plot(np.full(len(missed), edge), missed, "x", color=look["color"], clip_on=False)
    ax.set_yticks(range(len(rows)), [textwrap.fill(name, 26) for name in rows])
    ax.set_yticks(np.arange(len(rows) - 1) + 0.5, minor=True)
    ax.tick_params(axis="y", which="both", length=0)
    ax.grid(axis="y", which="minor", color="0.9")
    ax.set_ylim(len(rows) - 0.5, -0.5)


def scale_logarithmically(ax: Axes, which: str, values: pd.Series) -> None:
    usable = values[values.between(0, np.inf, inclusive="neither")]
    log_axis(ax, which, usable.min(), usable.max())


def legend_below(figure: Figure, ax: Axes, columns: int = 5) -> None:
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
