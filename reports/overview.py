"""The default view: a table of its solvers for each problem."""

from typing import Any

import pandas as pd

from stepbench.reports import captions, notes
from stepbench.reports.cell_text import measured, mishaps
from stepbench.reports.comparison import Comparison
from stepbench.reports.layout import Number, Table
from stepbench.reports.metrics import Metric, finite_sums, get_metric, only_batched, scores
from stepbench.reports.wording import natural_order

_MEASURED = ["median", "low", "high", "unused", "shared", "best"]


def overview_metrics(comparison: Comparison) -> list[Metric]:
    runs = comparison.runs
    time = [] if only_batched(runs) else ["seconds"]
    work = ["component_gradients"] if finite_sums(runs) else []
    return [*map(get_metric, [*time, "iterations", *work, "gap", *scores(runs)])]


def overview(comparison: Comparison) -> dict[str, Table]:
    """For each problem its solvers, best first, by time, iterations, gap and held-out scores."""
    metrics = overview_metrics(comparison)
    frames = [comparison.cells(metric, by_machine=True) for metric in metrics]
    columns = [
        {cell.Index: measured(cell, metric, metric.name != "gap") for cell in frame.itertuples()}
        for metric, frame in zip(metrics, (frame[_MEASURED] for frame in frames), strict=True)
    ]
    rows: dict[str, list[Any]] = {}
    for cell in _best_first(comparison, metrics[0]).itertuples():
        rows.setdefault(cell.row, []).append(cell)
    settings = captions.settings(comparison)
    rules = notes.work_rules(comparison.runs, get_metric("seconds"), *metrics)
    rules.insert(0, notes.reading_rules(frames[0]))
    note = " ".join([*rules, notes.machines(comparison.runs)])
    tables = {}
    for name in natural_order(rows):
        cells = rows[name]
        kept = [at for at, column in enumerate(columns) if cells[0].Index in column]
        troubles = [", ".join(mishaps(cell)) for cell in cells]
        header = ["solver", *(metrics[at].title for at in kept), "reached"]
        body: list[list[str | Number]] = [
            [
                cell.solver,
                *(columns[at][cell.Index] for at in kept),
                Number(f"{cell.reached}/{cell.runs}", -cell.reached / cell.runs),
                *[trouble] * any(troubles),
            ]
            for cell, trouble in zip(cells, troubles, strict=True)
        ]
        caption = f"Problem {name}. {captions.describe({name: settings[cells[0].problem]})}"
        tables[name] = Table(caption, header + ["failures"] * any(troubles), body, note)
    return tables


def _best_first(comparison: Comparison, metric: Metric) -> pd.DataFrame:
    """The cells by rank; in a contest with a batched run, by that of the problem's own count."""
    cells = comparison.cells(metric, by_machine=True)
    if (batched := cells.groupby("contest").batched.transform("any")).any():
        iterations, components = (
            comparison.cells(get_metric(name), by_machine=True)["rank"]
            for name in ("iterations", "component_gradients")
        )
        counted = components.reindex(cells.index).notna().groupby(cells.contest).transform("all")
        counted &= cells.problem.isin(finite_sums(comparison.runs))
        cells = cells.assign(rank=cells["rank"].mask(batched, iterations.mask(counted, components)))
    return cells.sort_values(["contest", "rank"], kind="stable")
