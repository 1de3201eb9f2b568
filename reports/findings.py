"""The tables with which a report opens and closes: who won, what failed, where it was measured."""

import json
import math
from typing import Any

import pandas as pd

from stepbench.reports import captions
from stepbench.reports.cell_text import measured, mishaps
from stepbench.reports.comparison import STATUSES, Comparison
from stepbench.reports.layout import Number, Table, figures
from stepbench.reports.metrics import Metric, get_metric, is_batched, scores_of
from stepbench.reports.notes import batch_rules, reading_rules, why_unknown
from stepbench.reports.places import best_first
from stepbench.reports.wording import cut, listing, natural_order
from stepbench.results.provenance import SETTING, pooled_versions


def setting(comparison: Comparison, metric: Metric) -> str:
    """The target, the budget and the seeds of the contests for `metric`."""
    settings = captions.settings(comparison, comparison.rows(metric.is_timed))
    return captions.describe(settings, comparison.goal)


def winners(comparison: Comparison, metric: Metric) -> Table:
    """On each problem the best solver, those level with it, the next, and who never arrived."""
    contests = _contests(comparison, metric)
    extras = scores_of(comparison.results)[:1]
    scored = {score: _contests(comparison, score) for score in extras}
    rows: list[list[str | Number]] = []
    for name in natural_order(contests):
        leader = contests[name][0]
        winner, after = _verdict(comparison, metric, contests[name])
        row: list[str | Number] = [name, winner, measured(leader, metric), after]
        row.append(_missing(comparison, contests[name]))
        for score, cells in scored.items():
            top = [cell for cell in cells.get(name, []) if cell.best]
            row.append(f"{measured(top[0], score).text}: {_names(top)}" if top else "")
        rows.append(row)
    header = ["problem", "winner", metric.title, "next", "never reached the target"]
    header += [f"best {it.title}" for it in extras]
    caption = f"The winner on each problem, by {metric.title}."
    rules = batch_rules(comparison.runs, get_metric("seconds"))
    rules += [reading_rules(comparison.cells(metric)), *why_unknown(comparison, metric)]
    rules += why_unknown(comparison, get_metric("seconds")) if not metric.is_timed else []
    brief = f"{caption} {setting(comparison, metric)}"
    return Table(caption, header, rows, " ".join(rules), brief=brief, label="tab:winners")


def _missing(comparison: Comparison, cells: list[Any]) -> str:
    """Every solver that ran and fell short, on all seeds or on some."""
    if cells[0].problem in comparison.unjudged:
        return "unknown"
    short = {it.solver: it for it in cells if it.reached + it.skipped + it.unmeasured < it.runs}
    names = [
        it.solver + f" (on {missed} of {it.runs} seeds)" * (missed < it.runs)
        for it in map(short.__getitem__, natural_order(short))
        for missed in [it.runs - it.reached - it.unmeasured]
    ]
    return ", ".join(names) or "none"


def _verdict(comparison: Comparison, metric: Metric, cells: list[Any]) -> tuple[str, str]:
    """Who won a contest, and who came next."""
    leader, best = cells[0], [cell for cell in cells if cell.best]
    if best:
        behind = next((cell for cell in cells if not cell.best and cell.skipped < cell.runs), None)
        return _names(best), "" if behind is None else _margin(behind, leader)
    if leader.problem in comparison.unjudged and leader.gap < math.inf:
        return "unknown: the reference is not settled", f"{leader.solver} got lowest"
    if math.isfinite(leader.median):
        why = (
            "no rival ran on the same terms"
            if leader.void
            else "visits and full passes do not compare"
        )
        return f"none: {why}", ""
    if any(cell.unknown for cell in cells):
        return f"unknown: no {metric.label} for those that reached the target", ""
    closest = f"{leader.solver} came closest: gap {figures(leader.gap)}"
    return "none reached the target", closest * (comparison.goal == "gap" and leader.gap < math.inf)


def _contests(comparison: Comparison, metric: Metric) -> dict[str, list[Any]]:
    contests: dict[str, list[Any]] = {}
    for cell in best_first(comparison.cells(metric)).itertuples():
        contests.setdefault(cell.row, []).append(cell)
    return contests


def _named(cell: Any) -> str:
    return f"{cell.solver} ({', '.join(mishaps(cell))})" if mishaps(cell) else str(cell.solver)


def _names(best: list[Any]) -> str:
    first, *level = map(_named, best)
    return f"{first}, level with {listing(level)}" if level else first


def _margin(cell: Any, leader: Any) -> str:
    if not math.isfinite(cell.median):
        return f"{_named(cell)}: {'unknown' if cell.unknown else 'did not reach the target'}"
    ratio = f"{cell.median / leader.median:.3g} times the cost" if leader.median else "more"
    return f"{_named(cell)}: {ratio}" + ", not shown to be worse" * cell.not_worse


def failures(runs: pd.DataFrame) -> Table | None:
    """Runs that failed, stalled or were skipped, with the first message of each kind."""
    groups = runs[runs.status.isin(STATUSES)].groupby(["status", "problem", "solver"])
    totals = runs.groupby(["problem", "solver"]).size().to_dict()
    kinds = groups.message.agg(["size", "first"]).reindex(STATUSES, level="status")
    rows: list[list[str | Number]] = [
        [problem, solver, status, Number(f"{size}/{totals[problem, solver]}", -size), cut(message)]
        for (status, problem, solver), size, message in kinds.itertuples()
    ]
    caption = (
        "A failed run has a cost only if it had met the target by then. To stall is no failure, "
        "and a skip is no loss in a ranking."
    )
    return (
        Table(caption, ["problem", "solver", "status", "runs", "message"], rows) if rows else None
    )


def provenance(runs: pd.DataFrame) -> Table:
    folder = ["folder"] * ("folder" in runs)
    runs = runs.assign(batched=is_batched(runs), versions=pooled_versions(runs))
    groups = runs.groupby([*folder, *SETTING, "batched"])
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
