"""Figures in matplotlib: the charts, and pictures of single runs."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from itertools import filterfalse, product
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias, get_type_hints

import numpy as np
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like
from matplotlib.figure import Figure

from stepbench.core.errors import InputError, unknown_name
from stepbench.core.options import checked, parameters_of
from stepbench.options import Count, Positive
from stepbench.reports.analysis import Analysis
from stepbench.reports.charts import LINES, chart
from stepbench.reports.comparison import Comparison
from stepbench.reports.escaping import without_references
from stepbench.reports.figures import pictures
from stepbench.reports.figures.legend import share_legend
from stepbench.reports.figures.lines import paint
from stepbench.reports.figures.style import Look, Panel, is_default, slots, themed, undrawable
from stepbench.reports.metrics import NothingToShow
from stepbench.reports.naming import Naming
from stepbench.reports.wording import listing, natural_order
from stepbench.results.targets import TargetLike

_PICTURES: dict[str, Callable[..., None]] = {"atoms": pictures.atoms, "graph": pictures.graph}
KINDS: dict[str, Callable[..., Any]] = {**LINES, **_PICTURES}
PER_PROBLEM = ("convergence", "complexity", "sensitivity", *_PICTURES)
FORMATS = (".pdf", ".svg", ".png")
MOST_PANELS = 24
# In inches, without the legend: a panel alone, and one among others.
_ALONE, _AMONG = (4.6, 3.1), (3.25, 2.4)
_Where: TypeAlias = Figure | list[Axes]
_Wanted: TypeAlias = list[tuple[Comparison, dict[str, Any]]]
_CHOICES = {
    name: kind
    for name, kind in get_type_hints(Look).items()
    if name not in ("naming", "slots", "colors")
} | {"figsize": tuple[Positive, Positive] | None, "columns": Count | None}


def plot(
    results: Analysis,
    kind: str,
    ax: Any = None,
    *,
    problem: Any = None,
    solvers: Any = None,
    target: TargetLike = None,
    labels: Mapping[Any, str] | None = None,
    order: Iterable[Any] = (),
    colors: Mapping[Any, Any] | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Axes:
    """See `Results.plot`."""
    kind = str(kind).replace("_", "-")
    if kind not in KINDS:
        raise unknown_name("kind of figure", kind, KINDS)
    choices = {
        key: checked(key, options.pop(key), it) for key, it in _CHOICES.items() if key in options
    }
    for name in options.keys() - (known := parameters_of(KINDS[kind], skip=1)):
        shared = ["problem", "solvers", "target", "labels", "order", "colors", *_CHOICES]
        raise unknown_name(f"option of {kind}", name, [*known, *shared])
    if out is not None and Path(out).suffix.lower() not in FORMATS:
        raise InputError(f"cannot tell the format of {out}; end it with {', '.join(FORMATS)}")
    naming, chosen = Naming(results, labels, order), results.select(problem, solvers)
    naming.labels = {name: without_references(it) for name, it in naming.labels.items()}
    naming.require_distinct(chosen, "solver")
    colors = naming.keyed("colors", colors)
    for color in filterfalse(is_color_like, colors.values()):
        raise InputError(f"{color!r} is no colour; give a name such as 'tab:blue', or '#0072B2'")
    problems = natural_order(results.runs.problem.unique())
    styles = slots(results.runs.solver.unique(), [it for it in naming.order if it not in problems])
    look = Look(naming, styles, colors, **choices)
    asked = Naming(results, order=problem if isinstance(problem, list | tuple) else ())
    names = naming.sorted(asked.sorted(natural_order(chosen.runs.problem.unique())))
    parts = [
        Comparison(chosen.select(it), target) for it in (names if kind in PER_PROBLEM else [None])
    ]
    where = (Figure() if out else _pyplot().figure()) if ax is None else list(np.ravel(ax))
    try:
        first = draw(where, kind, parts, look, crowded=solvers is not None, **options)
    except InputError:
        if ax is None and not out:
            _pyplot().close(where)
        raise
    if boxed := undrawable(map(naming.label, [*chosen.runs.solver.unique(), *names])):
        message = f"the figure's font lacks characters of {listing(boxed)}; they show as boxes"
        warnings.warn(message, stacklevel=3)
    if out is not None:
        save(first.figure.figure, out)
    return first


def _pyplot() -> Any:
    from matplotlib import pyplot

    return pyplot


@themed()
def draw(
    where: _Where,
    kind: str,
    parts: list[Comparison],
    look: Look | dict[str, int],
    crowded: bool = False,
    **options: Any,
) -> Axes:
    """A panel for each part, and each value of an option that is a list, with something to show.

    `look` may be just the solvers' slots. Each panel gets its notes as the attribute `caption`.
    """
    look = look if isinstance(look, Look) else Look(Naming(parts[0].results), dict(look))
    values = product(*(it if isinstance(it, list | tuple) else [it] for it in options.values()))
    wanted = list(product(parts, [dict(zip(options, own, strict=True)) for own in values]))
    if not isinstance(where, Figure) and len(wanted) > len(where):
        shown = listing(part.runs.problem.iloc[0] for part, _ in wanted[: len(where)])
        warnings.warn(f"drew only {shown}; give more axes, or choose with `problem`", stacklevel=5)
        wanted = wanted[: len(where)]
    if not 0 < len(wanted) <= MOST_PANELS:
        raise InputError(f"{len(wanted)} panels do not make a figure; choose 1 to {MOST_PANELS}")
    return (_charts if kind in LINES else _pictures)(where, kind, wanted, look, crowded)


def _charts(where: _Where, kind: str, wanted: _Wanted, look: Look, crowded: bool) -> Axes:
    charts = _possible(lambda part, options: chart(kind, part, crowded, **options), wanted)
    axes = _new_axes(where, len(charts), look) if isinstance(where, Figure) else where
    for ax, found in zip(axes, charts, strict=False):
        paint(ax, found, look)
        vars(ax)["caption"] = " ".join(found.notes)
        if found.left_out:
            warnings.warn(f"not drawn in {found.title}. {found.left_out}", stacklevel=6)
    setp(
        titles := [ax.title for ax in axes[: len(charts)]], size=min(it.get_size() for it in titles)
    )
    legend = share_legend(axes[0], look, max(it.remark for it in charts)) if look.legend else None
    if legend and isinstance(where, Figure) and not look.figsize and is_default("figure.figsize"):
        where.set_figheight(where.get_figheight() + legend.get_window_extent().height / where.dpi)
    return axes[0]


def _pictures(where: _Where, kind: str, wanted: _Wanted, look: Look, crowded: bool) -> Axes:
    axes = _new_axes(where, len(wanted), look) if isinstance(where, Figure) else where
    free = list(axes)

    def draw_one(part: Comparison, options: dict[str, Any]) -> None:
        _PICTURES[kind](Panel(free[0], part), **options)
        free.pop(0).title.set_visible(look.title)

    _possible(draw_one, wanted)
    for unused in free if isinstance(where, Figure) else ():
        unused.remove()
    return axes[0]


def _possible(make: Callable[[Comparison, dict[str, Any]], Any], wanted: _Wanted) -> list[Any]:
    """What can be made. A problem with nothing to show is passed over, unless all are so."""
    made, refusals = [], []
    for part, options in wanted:
        try:
            made.append(make(part, options))
        except NothingToShow as refusal:
            refusals.append(refusal)
    if not made:
        raise refusals[0]
    for why in dict.fromkeys(map(str, refusals)):
        warnings.warn(f"a panel is left out: {why}", stacklevel=7)
    return made


def _new_axes(figure: Figure, count: int, look: Look) -> list[Axes]:
    columns = min(count, look.columns or (2 if count in (2, 4) else 3))
    rows, (width, height) = math.ceil(count / columns), _ALONE if count == 1 else _AMONG
    if look.figsize or is_default("figure.figsize"):
        figure.set_size_inches(look.figsize or (width * columns, height * rows))
    figure.set_layout_engine("constrained")
    grid = figure.add_gridspec(rows, columns)
    axes = [figure.add_subplot(grid[at]) for at in range(count)]
    figure.align_xlabels()
    return axes


@themed()
def save(figure: Figure, out: str | Path | BinaryIO, **keywords: Any) -> None:
    try:
        figure.savefig(out, **keywords)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None
