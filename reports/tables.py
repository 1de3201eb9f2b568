"""Comparison tables: an overview of each problem, or one metric as problems by solvers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from stepbench.options import checked
from stepbench.reports import captions
from stepbench.reports.comparison import STATUSES, Comparison, is_patchy, natural_order, ranking
from stepbench.reports.exponent_cells import RULES
from stepbench.reports.latex import as_latex
from stepbench.reports.layout import Number, Table, as_html, as_markdown, figures
from stepbench.reports.machines import mixes_machines
from stepbench.reports.metrics import (
    Metric,
    default_cost,
    finite_sums,
    get_metric,
    is_batched,
    only_batched,
    scores,
)
from stepbench.reports.selection import selection_tables
from stepbench.reports.spreadsheet import as_csv

if TYPE_CHECKING:
    from stepbench.results import Results

_WRITERS = {"markdown": as_markdown, "latex": as_latex, "html": as_html}
_MEASURED = ["median", "low", "high", "unused", "shared", "best"]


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
        return as_csv(comparison, [chosen] if chosen else _overview_metrics(comparison))
    tables = by_metric(comparison, chosen) if chosen else list(overview(comparison).values())
    if not chosen and comparison.runs.problem.nunique() > 1:
        tables.append(summary(comparison, leading_metric(comparison)))
    if not chosen:
        tables += selection_tables(results)
    text = _WRITERS[format](tables)
    if format == "latex":  # its reader wants the source
        return text
    shown = TableText(text)
    shown.tables = tables
    return shown


def leading_metric(comparison: Comparison) -> Metric:
    """Time, unless some runs have none, or some problem ran on several machines."""
    if is_batched(comparison.runs).any():
        return get_metric(default_cost(comparison.runs))
    return get_metric("iterations" if mixes_machines(comparison.runs) else "seconds")


def _overview_metrics(comparison: Comparison) -> list[Metric]:
    runs = comparison.runs
    time = [] if only_batched(runs) else ["seconds"]
    work = ["component_gradients"] if finite_sums(runs) else []
    return [*map(get_metric, [*time, "iterations", *work, "gap", *scores(runs)])]


def measured(cell: Any, metric: Metric, interval: bool = True) -> Number:
    """A row of `Comparison.cells` as a median with its interval."""
    if cell.shared:
        return Number("shared")
    if metric.name == "exponent" and not math.isinf(cell.median) and cell.fit != "power":
        rate = f"[{cell.rate:.{3 - int(math.log10(1 - cell.rate))}f}]" if cell.rate < 1 else ""
        return Number(cell.fit, cell.median, rate, cell.best)
    if not math.isfinite(cell.median) or cell.unused:
        return Number("unused" if math.isfinite(cell.median) else figures(cell.median))
    digits = 7 if metric.name == "objective" else 3
    ends = (f"{end}" if math.isinf(end) else figures(end, digits) for end in (cell.low, cell.high))
    detail = f"[{', '.join(ends)}]" if interval and not math.isnan(cell.low) else ""
    text = f"{cell.median:.2f}" if metric.name == "exponent" else figures(cell.median, digits)
    return Number(text, metric.sign * cell.median, detail, cell.best)


def _mishaps(cell: Any) -> list[str]:
    return [f"{getattr(cell, status)} {status}" for status in STATUSES if getattr(cell, status)]


def overview(comparison: Comparison) -> dict[str, Table]:
    """For each problem its solvers, best first, by time, iterations, gap and held-out scores."""
    metrics = _overview_metrics(comparison)
    frames = [comparison.cells(metric, by_machine=True) for metric in metrics]
    columns = [
        {cell.Index: measured(cell, metric, metric.name != "gap") for cell in frame.itertuples()}
        for metric, frame in zip(metrics, (frame[_MEASURED] for frame in frames), strict=True)
    ]
    rows: dict[str, list[Any]] = {}
    for cell in _best_first(comparison, metrics[0]).itertuples():
        rows.setdefault(cell.row, []).append(cell)
    settings = captions.settings(comparison)
    rules = captions.work_rules(comparison.runs, get_metric("seconds"), *metrics)
    rules.insert(0, captions.reading_rules(frames[0]))
    note = " ".join([*rules, captions.machines(comparison.runs)])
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


def _best_first(comparison: Comparison, metric: Metric) -> pd.DataFrame:
    """The cells by rank; in a contest with a batched run, by that of the problem's own count."""
    cells = comparison.cells(metric, by_machine=True)
    if (batched := cells.groupby("contest").batched.transform("any")).any():
        iterations, components = (
            comparison.cells(get_metric(name), by_machine=True)["rank"]
            for name in ("iterations", "component_gradients")
        )
        is_sum = cells.problem.isin(finite_sums(comparison.runs))
        cells = cells.assign(rank=cells["rank"].mask(batched, iterations.mask(is_sum, components)))
    return cells.sort_values(["contest", "rank"], kind="stable")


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
    ranked, absent = list(ranking(cells).index), Number("not run")
    solvers = [*ranked, *natural_order(set(cells.solver.unique()) - set(ranked))]
    rows: list[list[str | Number]] = [
        [name, *(grid[name].get(solver, absent) for solver in solvers)]
        for name in natural_order(grid)
    ]
    problems = set(cells.problem.unique())
    settings = {name: it for name, it in captions.settings(comparison).items() if name in problems}
    direction = "higher" if metric.sign < 0 else "lower"
    setting = captions.describe(settings, with_target=metric.name != "exponent")
    caption = f"{_sentence(metric.title)}; {direction} is better. {setting}"
    count = f"In parentheses: seeds that {'reached the target' if metric.is_cost else 'finished'}."
    notes = [captions.reading_rules(cells), count, metric.note]
    notes += [*captions.work_rules(comparison.runs, metric), captions.GAP]
    notes = [RULES, count] if metric.name == "exponent" else notes
    note = " ".join(filter(None, [*notes, captions.machines(comparison.runs)]))
    table = Table(caption, ["problem", *solvers], rows, note)
    return [table, summary(comparison, metric)] if ranked else [table]


def summary(comparison: Comparison, metric: Metric) -> Table:
    cells, solved = comparison.cells(metric), "solved" if metric.is_cost else "finished"
    rows: list[list[str | Number]] = [
        [
            solver.Index,
            Number(
                figures(solver.place), solver.place, bold=solver.place == 1 and solver.solved > 0
            ),
            Number(f"{solver.solved}/{solver.problems}", -solver.solved),
            Number(f"{solver.rank:.2f}".replace("nan", "unknown"), solver.rank),
            Number(str(solver.best), -solver.best),
            Number(f"{solver.failed}/{solver.runs}", solver.failed),
        ]
        for solver in ranking(cells).itertuples()
    ]
    caption = (
        f"Ranking by {metric.title}: first by the problems {solved} on over half the seeds, then "
        "by mean rank. On each problem, solvers rank by their median; those without one follow, "
        "by final gap. Ties share their ranks."
    )
    if metric.name == "exponent":
        solved, caption = "fitted", "Ranking by the problems with a fit, then by mean rank."
    caption += " Not every solver ran on every problem." * is_patchy(cells)
    caption += " Batched runs are left out." * bool(cells.shared.any())
    header = ["solver", "place", solved, "mean rank", "best or level", "failed runs"]
    return Table(caption, header, rows)


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]
