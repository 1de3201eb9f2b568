"""Comparison tables: an overview of each problem, or one metric as problems by solvers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from stepbench.options import checked
from stepbench.reports import captions
from stepbench.reports.comparison import STATUSES, Comparison, natural_order, ranking
from stepbench.reports.escaping import spreadsheet_text
from stepbench.reports.latex import as_latex
from stepbench.reports.layout import Number, Table, as_html, as_markdown, figures
from stepbench.reports.metrics import Metric, get_metric, scores

if TYPE_CHECKING:
    from stepbench.results import Results

_WRITERS = {"markdown": as_markdown, "latex": as_latex, "html": as_html}
_CSV_CELL = ["median", "low", "high", "best", "rank", "runs", "reached", "failed", "skipped"]
_CSV_SETTING = ["budget_iterations", "budget_seconds", "tolerance", "backend", "threads"]


class TableText(str):
    """The text of a table, which a notebook displays as a table."""

    tables: list[Table]

    def _repr_html_(self) -> str:
        return as_html(self.tables)


def render_table(results: Results, metric: str | None, target: float | None, format: str) -> str:
    checked("format", format, Literal["markdown", "latex", "csv", "html"])
    comparison = Comparison(results, target)
    chosen = None if metric is None else get_metric(metric)
    if format == "csv":
        return _csv(comparison, [chosen] if chosen else _overview_metrics(comparison))
    tables = by_metric(comparison, chosen) if chosen else list(overview(comparison).values())
    if not chosen and comparison.runs.problem.nunique() > 1:
        tables.append(summary(comparison, leading_metric(comparison)))
    text = _WRITERS[format](tables)
    if format == "latex":  # its reader wants the source
        return text
    shown = TableText(text)
    shown.tables = tables
    return shown


def leading_metric(comparison: Comparison) -> Metric:
    """Time, unless some problem ran on several machines."""
    one_machine = comparison.runs.groupby("problem").host.nunique().max() == 1
    return get_metric("seconds" if one_machine else "iterations")


def _overview_metrics(comparison: Comparison) -> list[Metric]:
    return [get_metric(name) for name in ("seconds", "iterations", "gap", *scores(comparison.runs))]


def measured(cell: Any, metric: Metric, interval: bool = True) -> Number:
    """A row of `Comparison.cells` as a median with its interval."""
    if not math.isfinite(cell.median) or cell.unused:
        return Number("unused" if math.isfinite(cell.median) else figures(cell.median))
    digits = 7 if metric.name == "objective" else 3
    ends = [f"{end}" if math.isinf(end) else figures(end, digits) for end in (cell.low, cell.high)]
    detail = f"[{', '.join(ends)}]" if interval and cell.runs > 1 else ""
    return Number(figures(cell.median, digits), metric.sign * cell.median, detail, cell.best)


def _mishaps(cell: Any) -> list[str]:
    return [f"{getattr(cell, status)} {status}" for status in STATUSES if getattr(cell, status)]


def overview(comparison: Comparison) -> dict[str, Table]:
    """For each problem its solvers, best first, by time, iterations, gap and held-out scores."""
    metrics = _overview_metrics(comparison)
    frames = [comparison.cells(metric, by_machine=True) for metric in metrics]
    columns = [
        {cell.Index: measured(cell, metric, metric.name != "gap") for cell in frame.itertuples()}
        for metric, frame in zip(metrics, frames, strict=True)
    ]
    rows: dict[str, list[Any]] = {}
    for cell in frames[0].sort_values(["contest", "rank"], kind="stable").itertuples():
        rows.setdefault(cell.row, []).append(cell)
    settings = captions.settings(comparison)
    note = f"{captions.reading_rules(frames[0])} {captions.machines(comparison.runs)}"
    tables = {}
    for name in natural_order(rows):
        cells = rows[name]
        kept = [at for at, column in enumerate(columns) if cells[0].Index in column]
        mishaps = [", ".join(_mishaps(cell)) for cell in cells]
        header = ["solver", *(metrics[at].title for at in kept), "reached"]
        body: list[list[str | Number]] = [
            [
                cell.solver,
                *(columns[at][cell.Index] for at in kept),
                Number(f"{cell.reached}/{cell.runs}", -cell.reached / cell.runs),
                *[mishap] * any(mishaps),
            ]
            for cell, mishap in zip(cells, mishaps, strict=True)
        ]
        caption = f"Problem {name}. {captions.describe({name: settings[cells[0].problem]})}"
        tables[name] = Table(caption, header + ["failures"] * any(mishaps), body, note)
    return tables


def by_metric(comparison: Comparison, metric: Metric) -> list[Table]:
    """Problems by solvers, and the ranking of the solvers."""
    cells = comparison.cells(metric)
    grid: dict[str, dict[str, Number]] = {}
    for cell in cells.itertuples():
        number = measured(cell, metric)
        there = cell.reached if metric.is_cost else cell.runs - cell.failed - cell.skipped
        tally = ", ".join([f"{there}/{cell.runs}", *_mishaps(cell)])
        detail = f"{number.detail} ({tally})".lstrip()
        grid.setdefault(cell.row, {})[cell.solver] = number._replace(detail=detail)
    solvers, absent = list(ranking(cells).index), Number("not run")
    rows: list[list[str | Number]] = [
        [name, *(grid[name].get(solver, absent) for solver in solvers)]
        for name in natural_order(grid)
    ]
    problems = set(cells.problem.unique())
    settings = {name: it for name, it in captions.settings(comparison).items() if name in problems}
    direction = "higher" if metric.sign < 0 else "lower"
    caption = f"{_sentence(metric.title)}; {direction} is better. {captions.describe(settings)}"
    count = f"In parentheses: seeds that {'reached the target' if metric.is_cost else 'finished'}."
    notes = [captions.reading_rules(cells), count, metric.note, captions.GAP]
    note = " ".join(filter(None, [*notes, captions.machines(comparison.runs)]))
    return [Table(caption, ["problem", *solvers], rows, note), summary(comparison, metric)]


def summary(comparison: Comparison, metric: Metric) -> Table:
    solved = "solved" if metric.is_cost else "finished"
    rows: list[list[str | Number]] = [
        [
            solver.Index,
            Number(figures(solver.place), solver.place, bold=solver.place == 1 <= solver.solved),
            Number(f"{solver.solved}/{solver.problems}", -solver.solved),
            Number(figures(solver.rank), solver.rank),
            Number(str(solver.best), -solver.best),
            Number(f"{solver.failed}/{solver.runs}", solver.failed),
        ]
        for solver in ranking(comparison.cells(metric)).itertuples()
    ]
    caption = (
        f"Ranking by {metric.title}: first by the problems {solved} on over half the seeds, then "
        "by mean rank. On each problem, solvers rank by their median; those without one follow, "
        "by final gap. Ties share their ranks."
    )
    header = ["solver", "place", solved, "mean rank", "best or level", "failed runs"]
    return Table(caption, header, rows)


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _csv(comparison: Comparison, metrics: list[Metric]) -> str:
    """A row per cell, in full precision, with what a caption would say in further columns."""
    cells = pd.concat(comparison.cells(metric).assign(metric=metric.name) for metric in metrics)
    setting = comparison.runs.groupby(["problem", "solver"])[_CSV_SETTING].first()
    cells = cells.join(setting, on=["problem", "solver"]).rename(columns={"host": "machine"})
    names = ["problem", "solver", "machine"]
    cells[names] = cells[names].map(spreadsheet_text)
    columns = ["problem", "solver", "metric", *_CSV_CELL, "target", *_CSV_SETTING, "machine"]
    return str(cells[columns].to_csv(index=False)).rstrip("\n")
