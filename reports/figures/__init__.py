"""Figures. Each kind is a function that draws on a `Panel`; its keywords are its options."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stepbench.core.errors import InputError, unknown_name
from stepbench.core.options import parameters_of
from stepbench.reports.analysis import Analysis
from stepbench.reports.comparison import Comparison
from stepbench.reports.figures import complexity, convergence, pictures, profiles, sweeps
from stepbench.reports.figures.axes import arrange, new_axes
from stepbench.reports.figures.style import Panel, slots, themed, undrawable
from stepbench.reports.metrics import NothingToShow, get_metric
from stepbench.reports.places import ranking
from stepbench.reports.wording import listing, natural_order
from stepbench.results.targets import TargetLike

PER_PROBLEM: dict[str, Callable[..., None]] = {
    "convergence": convergence.convergence,
    "complexity": complexity.complexity,
    "sensitivity": sweeps.sensitivity,
    "atoms": pictures.atoms,
    "graph": pictures.graph,
}
KINDS: dict[str, Callable[..., None]] = PER_PROBLEM | {
    "performance-profile": profiles.performance_profile,
    "data-profile": profiles.data_profile,
    "scaling": sweeps.scaling,
}
FORMATS = (".pdf", ".svg", ".png")
MOST_PANELS, MOST_CURVES = 24, 16
# These draw one run, or one curve for many solvers.
_UNCROWDED = ("sensitivity", "atoms", "graph")


def plot(
    results: Analysis,
    kind: str,
    ax: Axes | None = None,
    *,
    problem: Any = None,
    solvers: Any = None,
    target: TargetLike = None,
    order: Iterable[str] = (),
    out: str | Path | None = None,
    **options: Any,
) -> Axes:
    """See `Results.plot`."""
    kind = str(kind).replace("_", "-")
    if kind not in KINDS:
        raise unknown_name("kind of figure", kind, KINDS)
    for name in options.keys() - (known := parameters_of(KINDS[kind], skip=1)):
        raise unknown_name(f"option of {kind}", name, [*known, "problem", "solvers", "target"])
    if out is not None and Path(out).suffix.lower() not in FORMATS:
        raise InputError(f"cannot tell the format of {out}; end it with {', '.join(FORMATS)}")
    styles, chosen = slots(results.runs.solver.unique(), order), results.select(problem, solvers)
    names = natural_order(chosen.runs.problem.unique()) if kind in PER_PROBLEM else [None]
    if ax is not None and len(names) > 1:
        warnings.warn(f"drew only {names[0]}; choose another with `problem`", stacklevel=3)
        names = names[:1]
    if len(names) > MOST_PANELS:
        raise InputError(f"{len(names)} problems are too many for one figure; choose {MOST_PANELS}")
    parts = [Comparison(chosen.select(name), target) for name in names]
    figure = None if ax is not None else Figure() if out else _pyplot().figure()
    try:
        first = draw(figure or ax, kind, parts, styles, crowded=solvers is not None, **options)
    except InputError:
        if figure and not out:
            _pyplot().close(figure)
        raise
    if boxed := undrawable([*chosen.runs.solver.unique(), *filter(None, names)]):
        message = f"the figure's font lacks characters of {listing(boxed)}; they show as boxes"
        warnings.warn(message, stacklevel=3)
    if out is not None:
        save(first.figure, out)
    return first


def _pyplot() -> Any:
    from matplotlib import pyplot

    return pyplot


@themed()
def draw(
    where: Figure | Axes,
    kind: str,
    parts: list[Comparison],
    styles: dict[str, int],
    crowded: bool = False,
    **options: Any,
) -> Axes:
    """A panel for each part that has something to show. Unless `crowded`, only the best show."""
    axes = new_axes(where, len(parts)) if isinstance(where, Figure) else [where]
    free, refusals = list(axes), []
    for part in parts:
        part, remark = (part, "") if crowded or kind in _UNCROWDED else _best_few(part)
        try:
            KINDS[kind](Panel(free[0], part, styles, remark), **options)
            del free[0]
        except NothingToShow as refusal:
            refusals.append(refusal)
    if len(refusals) == len(parts):
        raise refusals[0]
    for unused in free:
        unused.remove()
    if isinstance(where, Figure):
        arrange(where, [ax for ax in axes if ax not in free])
    return axes[0]


def _best_few(part: Comparison) -> tuple[Comparison, str]:
    if (count := part.runs.solver.nunique()) <= MOST_CURVES:
        return part, ""
    metric = get_metric("gap" if part.unjudged else "iterations")
    best = list(ranking(part.cells(metric).assign(void=False)).index[:MOST_CURVES])
    remark = f"The best {MOST_CURVES} of {count} solvers by {metric.label}."
    return Comparison(part.results.select(solvers=best), part.target), remark


@themed()
def save(figure: Figure, out: str | Path | BinaryIO, **keywords: Any) -> None:
    try:
        figure.savefig(out, **keywords)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None
