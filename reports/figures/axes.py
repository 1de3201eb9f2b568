"""Scales, with ticks that never collide."""

import math

from matplotlib import ticker
from matplotlib.axes import Axes


def log_axis(ax: Axes, which: str, low: float, high: float) -> None:
    """A log scale between two positive values."""
    if not 0 < low <= high < math.inf:
        low, high = 1.0, 10.0
    margin = max((high / low) ** 0.03, 1.1)
    ax.set(**{f"{which}scale": "log"})
    ax.set(**{f"{which}lim": (low / margin, high * margin)})
    axis = getattr(ax, f"{which}axis")
    if high / low < 3:
        axis.set_major_locator(ticker.MaxNLocator(4))
    else:
        subs = (1, 2, 5) if high / low < 20 else (1, 3) if high / low < 100 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=subs, numticks=None if len(subs) < 2 else 9))
    axis.set_minor_locator(ticker.NullLocator())
    is_plain = low / margin > 1e-3 and high * margin < 1e5
    axis.set_major_formatter(_tick if is_plain else _power)


def linear_axis(ax: Axes, which: str, low: float, high: float) -> None:
    margin = 0.04 * (high - low) or 0.05
    ax.set(**{f"{which}scale": "linear"})
    ax.set(**{f"{which}lim": (low - margin, high + margin)})


def _tick(value: float, _: object) -> str:
    return f"{value:g}"


def _power(value: float, _: object) -> str:
    digits, _, power = f"{value:.2e}".partition("e")
    factor = "" if float(digits) == 1 else rf"{float(digits):g}{{\times}}"
    return rf"$\mathdefault{{{factor}10^{{{int(power)}}}}}$"
