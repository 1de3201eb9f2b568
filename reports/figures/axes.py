"""Placing axes in a figure, and log scales."""

import math

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

# In inches: the axes of a panel, and the room around them for labels.
_WIDTH, _HEIGHT = 3.9, 2.6
_LEFT, _RIGHT, _BELOW, _TITLE_LINE = 0.8, 0.3, 0.66, 0.17
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def new_axes(figure: Figure, count: int) -> list[Axes]:
    """Axes of the final width, which `arrange` places once they are drawn."""
    figure.set(size_inches=(_WIDTH, _HEIGHT), layout_engine="none")
    return [figure.add_axes((0, 0, 1, 1)) for _ in range(count)]


def arrange(figure: Figure, axes: list[Axes]) -> None:
    """Put the axes in a grid with room for titles and legends.

    A layout engine would do it too, but doubles the time that a report takes.
    """
    columns = min(len(axes), 3 if len(axes) > 4 else 2)
    rows = math.ceil(len(axes) / columns)
    legends = [legend.get_window_extent().height for ax in axes if (legend := ax.get_legend())]
    left, below = (_LEFT, _BELOW + max(legends) / figure.dpi) if legends else (_RIGHT, 0.1)
    for ax in axes:
        if ax.get_legend() and ax.get_yscale() == "linear":  # its labels have any length
            left = max(left, ax.yaxis.get_tightbbox().width / figure.dpi + 0.2)
    above = _TITLE_LINE * max(ax.get_title().count("\n") + 2 for ax in axes)
    across, down = left + _WIDTH + _RIGHT, above + _HEIGHT + below
    figure.set_size_inches(across * columns, down * rows)
    to_figure = figure.dpi_scale_trans + figure.transFigure.inverted()
    for at, ax in enumerate(axes):
        x, y = at % columns * across + left, (rows - 1 - at // columns) * down + below
        ax.set_position(Bbox.from_bounds(x, y, _WIDTH, _HEIGHT).transformed(to_figure))


def log_axis(ax: Axes, which: str, low: float, high: float) -> None:
    """A log scale between two positive values, with plain labels that never collide."""
    if not 0 < low <= high < math.inf:
        low, high = 1.0, 10.0
    margin = max((high / low) ** 0.03, 1.1)
    ax.set(**{f"{which}scale": "log"})
    ax.set(**{f"{which}lim": (low / margin, high * margin)})
    axis = getattr(ax, f"{which}axis")
    if high / low < 3:
        axis.set_major_locator(ticker.MaxNLocator(5))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 100 else (1,)))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(_tick if low / margin > 1e-4 and high * margin < 1e5 else _power)


def _tick(value: float, _: object) -> str:
    return f"{value:g}"


def _power(value: float, _: object) -> str:
    digits, _, power = f"{value:.2e}".partition("e")
    factor = "" if float(digits) == 1 else f"{float(digits):g}\N{MULTIPLICATION SIGN}"
    return f"{factor}10{str(int(power)).translate(_SUPERSCRIPTS)}"
