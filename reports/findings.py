"""The tables with which a report opens and closes: who won, what failed, where it was measured."""

import json
import math
from typing import Any

import pandas as pd

from stepbench.reports.cell_text import measured
from stepbench.reports.comparison import STATUSES, Comparison
from stepbench.reports.layout import Number, Table, figures
from stepbench.reports.metrics import Metric, get_metric, is_batched, scores
from stepbench.reports.notes import batch_rules, reading_rules
from stepbench.reports.wording import listing, natural_order
from stepbench.results.provenance import SETTING

_LONGEST_MESSAGE = 300


def winners(comparison: Comparison, metric: Metric) -> Table:
    """On each problem the best solver, those level with it, and the next one."""
    contests = _contests(comparison, metric)
    extras = [get_metric(score) for score in scores(comparison.runs)[:1]]
    scored = {score: _contests(comparison, score) for score in extras}
    rows: list[list[str | Number]] = []
    for name in natural_order(contests):
        ranked = contests[name]
        leader, best = ranked[0], [cell for cell in ranked if cell.best]
        if best:
            winner = _names(best)
            behind = next((cell for cell in ranked if not cell.best), None)
            after = "" if behind is None else f"{behind.solver}: {_margin(behind, leader)}"
        elif math.isfinite(leader.median):
            winner, after = "none: visits and full passes do not compare", ""
        elif any(math.isnan(cell.median) for cell in ranked):
            winner, after = "unknown: those that reached the target have no count", ""
        else:
            winner, after = "none reached the target", ""
            if math.isfinite(leader.gap):
                after = f"{leader.solver} came closest: gap {figures(leader.gap)}"
        row: list[str | Number] = [name, winner, measured(leader, metric), after]
        for score, cells in scored.items():
            top = [cell for cell in cells.get(leader.problem, []) if cell.best]
            row.append(f"{measured(top[0], score).text}: {_names(top)}" if top else "")
        rows.append(row)
    header = ["problem", "winner", metric.title, "next", *(f"best {it.title}" for it in extras)]
    caption = f"The winner on each problem, by {metric.title}."
    why = batch_rules(comparison.runs, get_metric("seconds"))
    return Table(caption, header, rows, " ".join([*why, reading_rules(comparison.cells(metric))]))


def _contests(comparison: Comparison, metric: Metric) -> dict[str, list[Any]]:
    contests: dict[str, list[Any]] = {}
    for cell in comparison.cells(metric).sort_values("rank", kind="stable").itertuples():
        contests.setdefault(cell.row, []).append(cell)
    return contests


def _names(best: list[Any]) -> str:
    first, *level = (cell.solver for cell in best)
    return f"{first}, level with {listing(level)}" if level else str(first)


def _margin(cell: Any, leader: Any) -> str:
    if math.isnan(cell.median):
        return "unknown"
    if math.isinf(cell.median):
        return "did not reach the target"
    return f"{cell.median / leader.median:.3g} times the cost" if leader.median else "more"


def failures(runs: pd.DataFrame) -> Table | None:
    """Runs that failed or were skipped, with the first message of each kind."""
    groups = runs[runs.status.isin(STATUSES)].groupby(["status", "problem", "solver"])
    totals = runs.groupby(["problem", "solver"]).size().to_dict()
    kinds = groups.message.agg(["size", "first"]).reindex(STATUSES, level="status")
    rows: list[list[str | Number]] = [
        [problem, solver, status, Number(f"{size}/{totals[problem, solver]}", -size), _cut(message)]
        for (status, problem, solver), size, message in kinds.itertuples()
    ]
    caption = "These runs count as not reaching the target, in every table and figure."
    return (
        Table(caption, ["problem", "solver", "status", "runs", "message"], rows) if rows else None
    )


def _cut(message: str) -> str:
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}..."


def provenance(runs: pd.DataFrame) -> Table:
    folder = ["folder"] * ("folder" in runs)
    groups = runs.assign(batched=is_batched(runs)).groupby([*folder, *SETTING, "batched"])
    found = groups.date.agg(["size", "min", "max"]).reset_index()
    rows: list[list[str | Number]] = [
        [
            *(getattr(setting, name) for name in folder),
            f"{setting.machine}: {setting.processor}",
            f"{setting.backend}, {setting.dtype}" + ", batched" * setting.batched,
            Number(str(setting.threads), setting.threads),
            (setting.commit[:12] or "none") + ", with uncommitted changes" * setting.dirty,
            ", ".join(f"{name} {at}" for name, at in json.loads(setting.versions).items()),
            " to ".join(dict.fromkeys([setting.min[:10], setting.max[:10]])),
            Number(str(setting.size), -setting.size),
        ]
        for setting in found.itertuples()
    ]
    header = [*folder, "machine", "backend", "threads", "commit", "libraries", "date", "runs"]
    return Table("The commit is that of the folder in which the study ran.", header, rows)
