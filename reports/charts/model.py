"""A figure of lines as plain data, which matplotlib and the report's charts both draw."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from stepbench.core.points import Array


class Axis(NamedTuple):
    """From `low` to `high` it shows what matters. `name` is its metric's, if it has one."""

    label: str
    log: bool
    low: float
    high: float
    name: str = ""


@dataclass(frozen=True)
class Series:
    """One solver's line. Values may lie beyond the axes, and are infinite for failed runs.

    Attributes
    ----------
    solver : whose colour and dash it has.
    low, high : its band, if it has one.
    missed : the places along x at which it has a cross for want of a value.
    """

    solver: str
    label: str
    x: Array
    y: Array
    low: Array | None = None
    high: Array | None = None
    shape: Literal["curve", "steps", "points"] = "curve"
    missed: Array = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Chart:
    """One panel.

    Attributes
    ----------
    notes : sentences for a caption.
    target : the height of a line that marks it.
    fits : wide, faint lines behind the series.
    missed_below : whether crosses go on the lower edge, and not the upper.
    remark : what the legend must say, since solvers were left out for lack of room.
    left_out : the note on solvers that ran, but have no line.
    """

    title: str
    x: Axis
    y: Axis
    series: list[Series]
    notes: list[str]
    target: float | None = None
    fits: list[Series] = field(default_factory=list)
    missed_below: bool = False
    remark: str = ""
    left_out: str = ""


def log_axis(label: str, low: float, high: float, name: str = "") -> Axis:
    low, high = (low, high) if 0 < low <= high < np.inf else (1.0, 10.0)
    return Axis(label, True, float(low), float(high), name)


def linear_axis(label: str, low: float, high: float, name: str = "") -> Axis:
    low, high = (low, high) if -np.inf < low <= high < np.inf else (0.0, 1.0)
    return Axis(label, False, float(low), float(high), name)
