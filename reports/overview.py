"""The default view: a table of its solvers for each problem."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from stepbench.reports import captions, notes
from stepbench.reports.cell_text import measured, mishaps
from stepbench.reports.comparison import Comparison
from stepbench.reports.layout import Number, Table
from stepbench.reports.metrics import Metric, finite_sums, get_metric, only_batched, scores_of
from stepbench.reports.places import best_first, row_order

_MEASURED = ["median", "low", "high", "runs", "skipped", "unused", "shared", "best", "not_worse"]


def overview_metrics(comparison: Comparison) -> list[Metric]:
    runs = comparison.runs
    time = [] if only_batched(runs) else ["seconds"]
    work = ["component_gradients"] if finite_sums(runs) else []
    final = ["gap", *["objective"] * bool(comparison.unsettled or comparison.goal == "objective")]
    return [*map(get_metric, [*time, "iterations", *work, *final]), *scores_of(comparison.results)]


def overview(
    comparison: Comparison, places: Mapping[str, int] = {}, intervals: bool = True
) -> dict[str, Table]:
    """For each contest its solvers, best first, by time, iterations, gap and held-out scores."""
    metrics = overview_metrics(comparison)
    frames = [_cells(comparison, metric) for metric in metrics]
    columns = [
        {
            cell.Index: measured(cell, metric, intervals and (metric.is_cost or metric.is_score))
            for cell in frame[_MEASURED].itertuples()
        }
        for metric, frame in zip(metrics, frames, strict=True)
    ]
    rows: dict[str, list[Any]] = {}
    for cell in _best_first(comparison, metrics[0]).itertuples():
        rows.setdefault(cell.row, []).append(cell)
    settings = captions.settings(comparison, comparison.rows(timed=True))
    rules = [
        notes.reading_rules(*frames, intervals=intervals),
        *notes.why_unknown(comparison, *metrics),
    ]
    rules += notes.explanations(comparison.runs)
    rules += notes.work_rules(comparison.runs, get_metric("seconds"), *metrics)
    note = " ".join([*rules, notes.GAP, notes.machines(comparison.runs)])
    tables = {}
    for name in row_order(comparison.cells(metrics[0], timed=True), places):
        cells = sorted(rows[name], key=lambda cell: places.get(cell.solver, math.inf))
        kept = [at for at, column in enumerate(columns) if cells[0].Index in column]
        endings = [", ".join(mishaps(cell)) for cell in cells]
        header = ["solver", *(metrics[at].title for at in kept), "reached"]
        body: list[list[str | Number]] = [
            [
                cell.solver,
                *(columns[at][cell.Index] for at in kept),
                _reached(cell),
                *[ending] * any(endings),
            ]
            for cell, ending in zip(cells, endings, strict=True)
        ]
        caption = f"Problem {name}. {captions.describe({name: settings[name]}, comparison.goal)}"
        tables[name] = Table(caption, header + ["notes"] * any(endings), body, note)
    return tables


def _cells(comparison: Comparison, metric: Metric) -> pd.DataFrame:
    """The cells that the overview shows. With no settled reference, objectives replace gaps."""
    cells = comparison.cells(metric, timed=True)
    by_objective = cells.problem.isin(comparison.unsettled) | (comparison.goal == "objective")
    if metric.is_count:
        return cells[cells.problem.isin(finite_sums(comparison.runs))]
    if metric.name in ("gap", "objective"):
        return cells[by_objective == (metric.name == "objective")]
    return cells


def _reached(cell: Any) -> Number:
    if cell.skipped == cell.runs:
        return Number("")
    if cell.unmeasured:
        return Number("unknown")
    return Number(f"{cell.reached}/{cell.runs}", -cell.reached / cell.runs)


def _best_first(comparison: Comparison, metric: Metric) -> pd.DataFrame:
    """The cells by held-out F-score if any, else by time; if that is unknown, by count."""
    cells = comparison.cells(metric, timed=True)
    untimed = (cells.unknown | (cells.batched > 0)).groupby(cells.contest).transform("any")
    if untimed.any():
        iterations, components = (
            comparison.cells(get_metric(name), timed=True).reindex(cells.index)
            for name in ("iterations", "component_gradients")
        )
        counted = components.unknown.eq(False).groupby(cells.contest).transform("all")
        counted &= cells.problem.isin(finite_sums(comparison.runs))
        by_count = iterations["rank"].mask(counted, components["rank"])
        cells = cells.assign(rank=cells["rank"].mask(untimed, by_count))
    if "f_score" in [score.name for score in scores_of(comparison.results)]:
        # A baseline fits once and minimizes another objective, so only the score compares them.
        scored = comparison.cells(get_metric("f_score"), timed=True)["rank"].reindex(cells.index)
        classifies = scored.notna().groupby(cells.contest).transform("any")
        cells = cells.assign(rank=cells["rank"].mask(classifies, scored))
    return best_first(cells)
