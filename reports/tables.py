"""Comparison tables."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Literal

import pandas as pd
from tabulate import tabulate

from stepbench.errors import unknown_name
from stepbench.options import Positive, checked

if TYPE_CHECKING:
    from stepbench.results import Results

_COSTS = {
    "seconds": "seconds",
    "iterations": "iteration",
    **{kind: kind for kind in ("values", "gradients", "projections", "blocks")},
}
_FINALS = ("gap", "objective", "stationarity")
_MARKUP = re.compile(r"[\\`*_<>|&~$]|(?<=\])\(")


def render_table(results: Results, metric: str | None, target: float | None, format: str) -> str:
    """Medians over seeds, in which a failed run counts as infinitely bad."""
    target = checked("target", target, Positive | None)
    checked("format", format, Literal["markdown", "csv"])
    if metric is not None and metric not in (*_COSTS, *_FINALS):
        raise unknown_name("metric", metric, (*_COSTS, *_FINALS))
    cells = _summarize(results, [metric] if metric else ["seconds", "iterations", "gap"], target)
    if format == "csv":
        for column in ("problem", "solver"):  # a spreadsheet would run these as formulas
            cells[column] = cells[column].str.replace(r"^(?=[=+\-@])", "'", regex=True)
        return str(cells.to_csv(index=False)).rstrip("\n")
    return "\n\n".join(
        _markdown(results, str(problem), rows, target)
        for problem, rows in cells.groupby("problem", sort=False)
    )


def _summarize(results: Results, metrics: list[str], target: float | None) -> pd.DataFrame:
    runs = results.runs
    succeeded = runs.status.isin(["converged", "budget"])
    values = {
        metric: results.costs(_COSTS[metric], target)
        if metric in _COSTS
        else runs[metric].where(succeeded, math.inf)
        for metric in metrics
    }
    reached = results.costs("iteration", target) < math.inf
    groups = runs.assign(**values, reached=reached).groupby(["problem", "solver"], sort=False)
    cells = (
        groups[metrics]
        .median(skipna=False)
        .assign(reached=groups.reached.sum(), runs=groups.size(), status=groups.status.agg(_tally))
    )
    return cells.reset_index()


def _tally(statuses: pd.Series) -> str:
    counts = statuses.value_counts()
    return ", ".join(f"{n} {status}" if len(counts) > 1 else status for status, n in counts.items())


def _markdown(results: Results, problem: str, rows: pd.DataFrame, target: float | None) -> str:
    metrics = [column for column in rows if column in (*_COSTS, *_FINALS)]
    titles = [f"{name} to target" if name in _COSTS else f"final {name}" for name in metrics]
    body = [
        [
            _text(row.solver),
            *(_number(row[name]) for name in metrics),
            f"{row.reached}/{row.runs}",
            row.status,
        ]
        for _, row in rows.sort_values(metrics, kind="stable").iterrows()
    ]
    header = ["solver", *titles, "reached", "status"]
    reference = results.references.loc[problem].iloc[0]
    source = "known optimum" if reference.known else "best value found"
    goal = target or results.runs.target[results.runs.problem == problem].iloc[0]
    return (
        f"{_text(problem)}: medians over seeds. The target is a gap of {goal:g} from "
        f"{reference.value:.7g}, the {source}.\n\n"
        + tabulate(body, header, tablefmt="pipe", disable_numparse=True)
    )


def _text(name: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(name.split()))


def _number(value: float) -> str:
    if math.isnan(value):
        return "unknown"
    return "-" if math.isinf(value) else f"{value:.0f}" if value >= 1000 else f"{value:.3g}"
