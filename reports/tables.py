"""Comparison tables: an overview of each problem, or one metric as problems by solvers."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from stepbench.reports import captions, notes
from stepbench.reports.cell_text import measured, mishaps
from stepbench.reports.comparison import Comparison, is_patchy
from stepbench.reports.exponent_cells import RULES, no_fit_rules
from stepbench.reports.layout import Number, Table, figures
from stepbench.reports.metrics import (
    Metric,
    default_cost,
    get_metric,
)
from stepbench.reports.places import ranking, row_order
from stepbench.reports.wording import in_order, listing, natural_order


def leading_metric(comparison: Comparison) -> Metric:
    """Time, unless some are unknown, or were taken on terms that would not keep counts apart."""
    times, counts = (comparison.cells(get_metric(name)) for name in ("seconds", "iterations"))
    untimed = times.shared | (times.unknown & (times.reached > 0))
    if not untimed.any() and times.contest.max() == counts.contest.max():
        return get_metric("seconds")
    count = get_metric(default_cost(comparison.runs))
    work = comparison.cells(count)
    return get_metric("iterations") if (work.unknown & ~work.void).any() else count


def by_metric(comparison: Comparison, metric: Metric) -> list[Table]:
    """Problems by solvers, and the ranking of the solvers."""
    return [grid(comparison, metric), *rankings(comparison, metric)]


def grid(
    comparison: Comparison, metric: Metric, places: Mapping[str, int] = {}, intervals: bool = True
) -> Table:
    """Problems by solvers. Those with `places` go first, and then the best solvers."""
    cells = comparison.cells(metric)
    found: dict[str, dict[str, Number]] = {}
    for cell in cells.itertuples():
        number = measured(cell, metric, intervals)
        if cell.skipped < cell.runs and not (metric.is_cost and cell.unmeasured):
            there = cell.reached if metric.is_cost else cell.runs - cell.failed - cell.skipped
            tally = ", ".join([f"{there}/{cell.runs}", *mishaps(cell)])
            detail = f"{number.detail} ({tally})".lstrip()
            brief = number.detail if there == cell.runs and not mishaps(cell) else detail
            number = number._replace(detail=detail if intervals else brief, brief=brief)
        found.setdefault(cell.row, {})[cell.solver] = number
    ranked, absent = list(ranking(cells).index), Number("not run")
    solvers = in_order([*ranked, *natural_order(set(cells.solver.unique()) - set(ranked))], places)
    rows: list[list[str | Number]] = [
        [name, *(found[name].get(solver, absent) for solver in solvers)]
        for name in row_order(cells, places)
    ]
    settings = captions.settings(comparison, comparison.rows(metric.is_timed))
    goal = None if metric.name == "exponent" else comparison.goal
    setting = captions.describe({name: settings[name] for name in found}, goal)
    caption = f"{_sentence(metric.title)}; {'higher' if metric.sign < 0 else 'lower'} is better."
    count = f"In parentheses: seeds that {'reached the target' if metric.is_cost else 'finished'}."
    if metric.name == "exponent":
        rules = [RULES, no_fit_rules(cells), count]
    else:
        rules = [
            notes.reading_rules(cells, intervals=intervals),
            count,
            *notes.why_unknown(comparison, metric),
        ]
        rules += [
            *notes.explanations(comparison.runs),
            metric.note,
            *notes.work_rules(comparison.runs, metric),
        ]
        rules += [notes.GAP] * (metric.name == "gap" or (metric.is_cost and goal == "gap"))
    note = " ".join(filter(None, [*rules, notes.machines(comparison.runs)]))
    return Table(f"{caption} {setting}", ["problem", *solvers], rows, note)


def rankings(comparison: Comparison, metric: Metric) -> list[Table]:
    """A ranking for each set of terms on which some solver has a place."""
    cells = comparison.cells(metric)
    solved = "solved" if metric.is_cost else "fitted" if metric.name == "exponent" else "finished"
    tables = []
    for terms, own in cells.groupby("terms"):
        if (solvers := ranking(own)).place.isna().all():
            continue
        rows = [_ranking_row(solver) for solver in solvers.itertuples()]
        header = ["solver", "place", solved, "mean rank", "wins", "failed runs", "not counted"]
        width = len(header) - (not any(row[-1] for row in rows))
        caption = _ranking_caption(
            own, comparison.unjudged, f"{metric.title} {terms}".strip(), solved
        )
        caption += f" Target: {comparison.target}." * bool(comparison.target and metric.is_cost)
        tables.append(Table(caption, header[:width], [row[:width] for row in rows]))
    return tables


def _ranking_row(solver: Any) -> list[str | Number]:
    place, placed = solver.place, not math.isnan(solver.place)
    unplaced = Number("unknown" if solver.unknown else "-" if solver.problems else "")
    share = solver.solved / max(solver.problems, 1)
    left_out = [(getattr(solver, why), why) for why in ("skipped", "unused", "unknown")]
    return [
        solver.Index,
        Number(figures(place), place, bold=place == 1) if placed else unplaced,
        Number(f"{solver.solved}/{solver.problems}" if solver.problems else "", -share),
        Number(f"{solver.rank:.2f}", solver.rank) if placed else Number(""),
        Number(str(solver.best) if solver.problems else "", -solver.best),
        Number(f"{solver.failed}/{solver.runs}" if solver.runs else "", solver.failed),
        ", ".join(f"{number} {why}" for number, why in left_out if number),
    ]


def _ranking_caption(cells: pd.DataFrame, unjudged: set[str], title: str, solved: str) -> str:
    caption = (
        f"Ranking by {title}: first by the share of problems {solved}, then by mean rank on "
        "those. Only problems that apply to a solver count."
    )
    caption += " Not every solver ran on every problem." * is_patchy(cells)
    void = cells[cells.void]
    for unsettled, rows in void.row.groupby(void.problem.isin(unjudged)):
        caption += (
            f" Left out, with no {'settled reference' if unsettled else 'rival'}: {listing(rows)}."
        )
    return caption


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]
