"""How figures look: each solver's line, the author's choices, and text that stays text."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.mathtext import MathTextParser

from stepbench.core.errors import InputError
from stepbench.reports.comparison import Comparison
from stepbench.reports.escaping import has_markup, latex_label, latex_text
from stepbench.reports.naming import Naming
from stepbench.reports.wording import natural_order, wrapped

#: For saved files, wherever the user's `rcParams` have matplotlib's default.
_SAVING: dict[Any, Any] = {
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "savefig.dpi": 200,
    "svg.hashsalt": "stepbench",
}
#: For the figures in our own pages.
THEME: dict[Any, Any] = _SAVING | {
    "font.size": 9,
    "axes.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# Okabe and Ito's colours without the yellow, and Tol's wine. The lengths of the three lists
# share no factor, so 45 solvers differ by dash and marker alone.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9", "#882255"]
_DASHES = ["-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (3, 1, 1, 1, 1, 1))]
_MARKERS = "os^Dv<X>P"
# An average character's width, over the font's size.
_CHARACTER = 0.55


def is_default(key: Any) -> bool:
    return bool(mpl.rcParams[key] == mpl.rcParamsDefault[key])


@contextmanager
def themed() -> Iterator[None]:
    """Without matplotlib's warning for each character that the font lacks: see `undrawable`."""
    ours = {key: value for key, value in _SAVING.items() if is_default(key)}
    with mpl.rc_context(ours), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def undrawable(names: Iterable[str]) -> list[str]:
    """The names with a character that the fonts lack."""
    if mpl.rcParams["text.usetex"]:  # LaTeX has fonts of its own
        return []
    fonts = (font_manager.FontProperties(family=[family]) for family in mpl.rcParams["font.family"])
    files = map(font_manager.findfont, fonts)
    known = {code for file in files for code in font_manager.get_font(file).get_charmap()}
    return [name for name in names if any(ord(c) not in known for c in "".join(name.split()))]


def slots(solvers: Iterable[str], first: Iterable[str] = ()) -> dict[str, int]:
    return {name: at for at, name in enumerate(dict.fromkeys([*first, *natural_order(solvers)]))}


def style(slot: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[slot % len(_COLOURS)],
        "linestyle": _DASHES[slot % len(_DASHES)],
        "marker": _MARKERS[slot % len(_MARKERS)],
        "markersize": 0.75 * mpl.rcParams["lines.markersize"],
        "markerfacecolor": "white",
        # In percent of the x axis. Staggered, so that solvers with the same curve both show.
        "markevery": slice(4 + 8 * slot % 21, None, 21),
    }


@dataclass(frozen=True)
class Look:
    """What the author chose. `slots` has each solver's place in the list of styles."""

    naming: Naming
    slots: dict[str, int]
    colors: dict[str, Any] = field(default_factory=dict)
    xscale: Literal["log", "linear"] | None = None
    yscale: Literal["log", "linear"] | None = None
    xlim: tuple[float, float] | None = None
    ylim: tuple[float, float] | None = None
    bands: bool = True
    legend: bool = True
    title: bool = True
    figsize: tuple[float, float] | None = None
    columns: int | None = None

    def style(self, solver: str) -> dict[str, Any]:
        """A line that stands for several solvers, as of a grid, takes a slot of its own."""
        found = style(slot := self.slots.setdefault(solver, len(self.slots)))
        if not is_default("axes.prop_cycle"):
            cycle = mpl.rcParams["axes.prop_cycle"].by_key()
            found |= {key: values[slot % len(values)] for key, values in cycle.items()}
        return found | {"color": self.naming.find(solver, self.colors) or found["color"]}


def as_text(text: str, inches: float, size: Any, labels: Collection[str] = ()) -> dict[str, Any]:
    """Only the author's `labels` may hold formulas."""
    is_math = any(text.startswith(label) and has_markup(label) for label in labels)
    points = font_manager.FontProperties(size=size).get_size_in_points()
    width = max(int(72 * inches / (_CHARACTER * points)), 12)
    lines = [part for line in text.splitlines() for part in wrapped(line, width)]
    lines = text.splitlines() if is_math else lines
    if mpl.rcParams["text.usetex"]:
        return {"text": "\n".join(map(latex_label if is_math else latex_text, lines))}
    if is_math:  # matplotlib knows these two by their long names only
        lines = [re.sub(r"\\[lg]e(?![a-zA-Z])", r"\g<0>q", line) for line in lines]
    for line in lines if is_math else ():
        try:
            MathTextParser("path").parse(line)
        except ValueError as error:
            raise InputError(f"matplotlib cannot set the label {line!r}: {error}") from None
    return {"text": "\n".join(lines), "parse_math": is_math}


@dataclass(frozen=True)
class Panel:
    """Axes, and the runs of which to draw a picture on them."""

    ax: Axes
    comparison: Comparison


def set_title(ax: Axes, title: str, labels: Collection[str] = ()) -> None:
    """Unless the author has set a size, a long title is smaller before it takes more lines."""
    sizes = (
        ["medium", "small"] if is_default("axes.titlesize") else [mpl.rcParams["axes.titlesize"]]
    )
    for size in sizes:
        if "\n" not in (shown := as_text(title, 1.1 * inches(ax), size, labels))["text"]:
            break
    ax.set_title(shown.pop("text"), size=size, **shown)


def inches(ax: Axes) -> float:
    return float(ax.bbox.width / ax.figure.dpi)
