"""Comparison tables: an overview of each problem, or one metric as problems by solvers."""

from typing import Literal

from stepbench.core.options import checked
from stepbench.reports import captions, notes
from stepbench.reports.analysis import Analysis
from stepbench.reports.cell_text import measured, mishaps
from stepbench.reports.comparison import Comparison, is_patchy, ranking
from stepbench.reports.exponent_cells import RULES
from stepbench.reports.latex import as_latex
from stepbench.reports.layout import Number, Table, as_html, as_markdown, figures
from stepbench.reports.machines import mixes_machines
from stepbench.reports.metrics import (
    Metric,
    default_cost,
    get_metric,
    is_batched,
)
from stepbench.reports.overview import overview, overview_metrics
from stepbench.reports.selection import selection_tables
from stepbench.reports.spreadsheet import as_csv
from stepbench.reports.wording import natural_order

_WRITERS = {"markdown": as_markdown, "latex": as_latex, "html": as_html}


class TableText(str):
    """The text of a table, which a notebook displays as a table."""

    tables: list[Table]

    def _repr_html_(self) -> str:
        return as_html(self.tables)


def render_table(results: Analysis, metric: str | None, target: float | None, format: str) -> str:
    checked("format", format, Literal["markdown", "latex", "csv", "html"])
    comparison = Comparison(results, target)
    chosen = None if metric is None else comparison.metric(metric)
    if format == "csv":
        return as_csv(comparison, [chosen] if chosen else overview_metrics(comparison))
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
        count = get_metric(default_cost(comparison.runs))
        return count if comparison.cells(count)["rank"].notna().all() else get_metric("iterations")
    return get_metric("iterations" if mixes_machines(comparison.runs) else "seconds")


def by_metric(comparison: Comparison, metric: Metric) -> list[Table]:
    """Problems by solvers, and the ranking of the solvers."""
    cells = comparison.cells(metric)
    grid: dict[str, dict[str, Number]] = {}
    for cell in cells.itertuples():
        number = measured(cell, metric)
        there = cell.reached if metric.is_cost else cell.runs - cell.failed - cell.skipped
        tally = ", ".join([f"{there}/{cell.runs}", *mishaps(cell)])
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
    rules = [notes.reading_rules(cells), count, metric.note]
    rules += [*notes.work_rules(comparison.runs, metric), notes.GAP]
    rules = [RULES, count] if metric.name == "exponent" else rules
    note = " ".join(filter(None, [*rules, notes.machines(comparison.runs)]))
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
