"""The report: one HTML file with its styles, scripts and figures inside."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from stepbench import __version__
from stepbench.core.errors import InputError
from stepbench.core.options import checked
from stepbench.options import Natural
from stepbench.reports import findings, notes, tables
from stepbench.reports.analysis import Analysis
from stepbench.reports.comparison import Comparison
from stepbench.reports.figures.style import slots, style
from stepbench.reports.gallery import Image, gallery
from stepbench.reports.latex import as_latex
from stepbench.reports.layout import Table, templates
from stepbench.reports.metrics import NothingToShow, counted_kinds, get_metric, only_batched, scores
from stepbench.reports.overview import overview
from stepbench.reports.profiles import instance_costs, weights
from stepbench.reports.reproduce import reproduction
from stepbench.reports.selection import selection_tables
from stepbench.reports.wording import counted
from stepbench.results.targets import TargetLike


def write_report(results: Analysis, out: Path, target: TargetLike, most_figures: int) -> None:
    if out.suffix.lower() not in (".html", ".htm"):  # a slip must not overwrite results
        raise InputError(f"a report is an HTML file; end {out} with .html")
    page = _render(results, target, most_figures)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None


def _render(results: Analysis, target: TargetLike, most_figures: int) -> str:
    comparison = Comparison(results, target)
    runs, leading = comparison.runs, tables.leading_metric(comparison)
    images, more = gallery(comparison, checked("figures", most_figures, Natural))
    by_problem: dict[str | None, list[Image]] = {}
    for image in images:
        by_problem.setdefault(image.problem, []).append(image)
    sizes = [("run", len(runs)), *((name, runs[name].nunique()) for name in ("solver", "problem"))]
    return (
        templates()
        .get_template("report.html")
        .render(
            sizes=[counted(number, noun) for noun, number in sizes],
            machines=notes.machines(runs),
            winners=findings.winners(comparison, leading),
            rankings=tables.rankings(comparison, leading),
            failures=findings.failures(runs),
            metrics=_metric_tables(comparison),
            overall=by_problem.pop(None, []),
            images=by_problem,
            overviews=_overviews(comparison, [name for name in by_problem if name]),
            more_figures=more,
            profiles=_profile_data(comparison),
            provenance=findings.provenance(runs),
            commands=reproduction(runs),
            version=__version__,
            as_latex=as_latex,
        )
    )


def _metric_tables(comparison: Comparison) -> dict[str, list[Table]]:
    runs, kinds = comparison.runs, counted_kinds(comparison.runs, comparison.results.kinds)
    final = ["objective"] * bool(comparison.unsettled)
    names = ["seconds", "iterations", *scores(runs), "gap", *final, *kinds, "memory", "exponent"]
    shown = {
        metric.title: tables.by_metric(comparison, metric)
        for metric in map(comparison.metric, names)
        if not (metric.is_shared_by_batch and only_batched(runs))
    }
    settings = selection_tables(comparison.results)
    return shown | ({"cross-validated settings": settings} if settings else {})


def _overviews(comparison: Comparison, problems: list[str]) -> dict[str, list[Table]]:
    if not problems:
        return {}
    part = Comparison(comparison.results.select(problems), comparison.target)
    tables, rows = overview(part), part.rows(timed=True).groupby(part.runs.problem).unique()
    return {problem: [tables[row] for row in rows[problem]] for problem in problems}


def _profile_data(comparison: Comparison) -> dict[str, Any]:
    """What the page's script needs to compute the ratios again for any set of solvers."""
    places, metrics = slots(comparison.runs.solver.unique()), []
    for metric in map(get_metric, ["seconds", "iterations"] if len(places) > 1 else []):
        with suppress(NothingToShow):
            costs = instance_costs(comparison, metric)
            columns = [[name, [c if c < math.inf else None for c in costs[name]]] for name in costs]
            metrics.append({"name": metric.name, "weights": [*weights(costs)], "costs": columns})
    return {"solvers": [[name, _look(slot)] for name, slot in places.items()], "metrics": metrics}


def _look(slot: int) -> dict[str, str]:
    look = style(slot)
    dashes = () if look["linestyle"] == "-" else look["linestyle"][1]
    return {"stroke": look["color"], "stroke-dasharray": " ".join(str(2 * at) for at in dashes)}
