"""The report: one HTML file with its styles, scripts and figures inside."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from stepbench import __version__
from stepbench.core.errors import InputError
from stepbench.core.options import checked
from stepbench.options import Natural
from stepbench.reports import findings, notes, tables
from stepbench.reports.analysis import Analysis
from stepbench.reports.captions import target_text
from stepbench.reports.comparison import Comparison
from stepbench.reports.figures.style import slots
from stepbench.reports.gallery import Card, gallery
from stepbench.reports.latex import as_latex
from stepbench.reports.layout import Table, templates
from stepbench.reports.metrics import counted_kinds, only_batched, scores_of
from stepbench.reports.overview import overview
from stepbench.reports.plotly_data import packed_charts, packed_library
from stepbench.reports.reproduce import reproduction
from stepbench.reports.selection import selection_tables
from stepbench.reports.tuning import tuning_table
from stepbench.reports.wording import counted
from stepbench.results.targets import Target, TargetLike

# Beside the first target, in the order in which they are tried.
_ROUND_GAPS = (1e-2, 1e-4, 1e-6, 1e-1)
_USUAL_TARGETS, _MOST_TARGETS = 3, 8
# Each target repeats the tables, so a study of more pairings gets only those that were asked for.
_MOST_PAIRINGS = 1000


class AtTarget(NamedTuple):
    """What the page shows while the reader has chosen this target."""

    name: str
    setting: str
    winners: Table
    rankings: list[Table]
    costs: dict[str, list[Table]]
    overviews: dict[str, list[Table]]


def write_report(
    results: Analysis, out: Path, target: TargetLike | Sequence[TargetLike], most_figures: int
) -> None:
    if out.suffix.lower() not in (".html", ".htm"):  # a slip must not overwrite results
        raise InputError(f"a report is an HTML file; end {out} with .html")
    page = _render(_comparisons(results, target), checked("figures", most_figures, Natural))
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None


def _comparisons(results: Analysis, given: TargetLike | Sequence[TargetLike]) -> list[Comparison]:
    """At the targets given. A single one is joined by round gaps that the references support."""
    several = (
        [given] if isinstance(given, str | Target) or not isinstance(given, Sequence) else given
    )
    made = (Comparison(results, target) for target in several or [None])
    found, runs = list({it.target: it for it in made}.values()), results.runs
    if len(found) > _MOST_TARGETS:
        raise InputError(f"a report takes up to {_MOST_TARGETS} targets, not {len(found)}")
    if len(found) == 1 and len(runs[["problem", "solver"]].drop_duplicates()) <= _MOST_PAIRINGS:
        for gap in _ROUND_GAPS:
            other = Comparison(results, gap)
            is_new = found[0].goal != "gap" or (found[0].runs.target != gap).any()
            if is_new and len(other.unjudged) < runs.problem.nunique():
                found.append(other)
        return found[:_USUAL_TARGETS]
    return found


def _render(comparisons: list[Comparison], most_figures: int) -> str:
    first = comparisons[0]
    results, runs = first.results, first.runs
    cards, is_cut = gallery(comparisons, most_figures)
    charted = [card for card in cards if card.views]
    by_problem: dict[str | None, list[Card]] = {}
    for card in cards:
        by_problem.setdefault(card.problem, []).append(card)
    overall = by_problem.pop(None, [])
    problems = [name for name in by_problem if name]
    final = [score.name for score in scores_of(results)] + ["gap"]
    final += ["objective"] * any(it.unsettled for it in comparisons) + ["memory", "exponent"]
    tuning = tuning_table(first)
    chosen = {
        "settings by held-out score": selection_tables(results),
        "tuning": [tuning] if tuning else [],
    }
    sizes = [("run", len(runs)), *((name, runs[name].nunique()) for name in ("solver", "problem"))]
    return (
        templates()
        .get_template("report.html")
        .render(
            sizes=[counted(number, noun) for noun, number in sizes],
            machines=notes.machines(runs),
            targets=[_at_target(comparison, problems) for comparison in comparisons],
            failures=findings.failures(runs),
            finals=_tables(first, final) | {title: it for title, it in chosen.items() if it},
            overall=overall,
            by_problem=by_problem,
            is_cut=is_cut,
            # In the page's order, by which its script knows them.
            charts=charted
            and packed_charts(
                [it for own in (overall, *by_problem.values()) for it in own if it.views],
                slots(runs.solver.unique()),
            ),
            library=charted and packed_library(),
            provenance=findings.provenance(runs),
            commands=reproduction(runs),
            version=__version__,
            as_latex=as_latex,
        )
    )


def _at_target(comparison: Comparison, problems: list[str]) -> AtTarget:
    runs, leading = comparison.runs, tables.leading_metric(comparison)
    name = f"{comparison.goal.replace('_', ' ')} {target_text(comparison, runs.target.iloc[0])}"
    costs = ["seconds", "iterations", *counted_kinds(runs, comparison.results.kinds)]
    return AtTarget(
        name if runs.target.nunique() == 1 else "each problem's own gap",
        findings.setting(comparison, leading),
        findings.winners(comparison, leading),
        tables.rankings(comparison, leading) if runs.problem.nunique() > 1 else [],
        _tables(comparison, costs),
        _overviews(comparison, problems),
    )


def _tables(comparison: Comparison, metrics: list[str]) -> dict[str, list[Table]]:
    return {
        metric.title: tables.by_metric(comparison, metric)
        for metric in map(comparison.metric, metrics)
        if not (metric.is_shared_by_batch and only_batched(comparison.runs))
    }


def _overviews(comparison: Comparison, problems: list[str]) -> dict[str, list[Table]]:
    if not problems:
        return {}
    chosen = comparison.results.select(problems)
    part = comparison if chosen is comparison.results else Comparison(chosen, comparison.target)
    tables, rows = overview(part), part.rows(timed=True).groupby(part.runs.problem).unique()
    return {problem: [tables[row] for row in rows[problem]] for problem in problems}
