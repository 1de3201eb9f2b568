"""The commands, or for a study run from Python the calls, that made some runs."""

import json
import math
from typing import Any

import pandas as pd

from stepbench.core.specs import format_spec
from stepbench.reports.metrics import is_batched

_KEYWORDS = {
    "asked_iterations": "iterations",
    "budget_seconds": "seconds",
    "tolerance": "tolerance",
    "backend": "backend",
    "dtype": "dtype",
    "threads": "threads",
    "jobs": "jobs",
    "batch": "batch",
}
_DEFAULTS = {"tolerance": 0.0, "backend": "numpy", "dtype": "float64", "threads": 1}
_DEFAULTS |= {"jobs": 1, "batch": False}
_WHOLE = ("asked_iterations", "jobs")


def reproduction(runs: pd.DataFrame) -> list[str]:
    """Each distinct command line in the order in which they ran, and then the Python calls."""
    commands = runs.sort_values("date", kind="stable").command
    from_python = runs.assign(
        problem=runs.problem_label,
        solver=runs.solver_label,
        asked_iterations=runs.asked_iterations.mask(runs.default_budget),
        jobs=runs.jobs.clip(lower=1),
        batch=is_batched(runs),
    )[runs.command == ""]
    budgets = from_python.groupby([*_KEYWORDS, "start"], dropna=False)
    calls = [_call(study) for _, alike in budgets for study in _crossings(alike)]
    if calls:
        remark = "# Put your own functions and data in place of their names."
        if (from_python.tuned != "").any():
            remark += "\n# Grids are not stored: if you gave tuning your own, give them again."
        calls = ["\n".join(["import stepbench as sb", remark, *calls])]
    return [*commands[commands != ""].unique(), *calls]


def _crossings(runs: pd.DataFrame) -> list[pd.DataFrame]:
    """Parts in which every solver met every problem, so that a call makes no run of its own."""
    solvers = runs.groupby("problem").solver.agg(lambda names: repr(sorted(set(names))))
    return [part for _, part in runs.groupby(runs.problem.map(solvers), sort=False)]


def _call(runs: pd.DataFrame) -> str:
    seeds = sorted(map(int, runs.seed.unique()))
    keywords: dict[str, Any] = {"seeds": len(seeds) if seeds[-1] == len(seeds) - 1 else seeds}
    for column, value in runs.iloc[:1][list(_KEYWORDS)].to_dict("records")[0].items():
        if value != _DEFAULTS.get(column) and not (isinstance(value, float) and math.isnan(value)):
            keywords[_KEYWORDS[column]] = int(value) if column in _WHOLE else value
    if (runs.point != "").any():
        keywords["save_points"] = True
    if (runs.tuned != "").any():
        keywords["tune"] = True
        counts = [json.loads(text or "{}").get("trials", 0) for text in runs.tuned.unique()]
        if trials := max(map(int, counts)):
            keywords["trials"] = trials
    solvers = [_solver(run) for run in runs.drop_duplicates("solver").itertuples()]
    arguments = [repr(list(runs.problem.unique())), f"[{', '.join(solvers)}]"]
    arguments.append(", ".join(f"{name}={value!r}" for name, value in keywords.items()))
    if runs.start.notna().any():
        arguments.append("start=start")
    if names := list(json.loads(runs.metrics.fillna("{}").iloc[0] or "{}")):
        arguments.append(f"metrics={{{', '.join(f'{name!r}: {name}' for name in names)}}}")
    return "results = sb.run(\n" + "".join(f"    {line},\n" for line in arguments) + ")"


def _solver(run: Any) -> str:
    spec = format_spec(run.method, json.loads(run.solver_options))
    # Tuning chose the stored options, and will choose them again.
    if run.solver in (spec, run.method) or run.tuned:
        return repr(run.solver)
    return f"sb.solver({spec!r}, label={run.solver!r})"
