"""How the solvers met each problem, in words: targets, references, budgets and seeds."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import pandas as pd

from stepbench.reports.comparison import Comparison
from stepbench.reports.details import problem_details
from stepbench.reports.layout import figures
from stepbench.reports.wording import counted, listing, natural_order


@dataclass(frozen=True)
class Setting:
    """How the solvers met one problem, in words."""

    target: str
    source: str
    reference: str
    budget: str
    seeds: str
    remarks: str


def settings(comparison: Comparison) -> dict[str, Setting]:
    """The setting of each problem, in natural order."""
    runs = comparison.runs
    budgets = _by_problem(runs, "budget_iterations", "budget_seconds", "tolerance")
    seeds = _by_problem(runs.groupby(["problem", "solver"]).size().reset_index(name="n"), "n")
    references = _by_problem(comparison.results.references.reset_index(), "value", "known")
    details = problem_details(runs)
    choices = _by_problem(runs[runs.tuned != ""], "solver", "tuned")
    targets = _by_problem(runs, "target")
    variants = runs.groupby("problem").variant.nunique().to_dict()
    return {
        problem: Setting(
            target=f"{targets[problem][0][0]:g}",
            source=_source(references[problem]),
            reference=_reference(references[problem]),
            budget=listing((_budget(*budget) for budget in budgets[problem]), "; or "),
            seeds=listing((n for (n,) in seeds[problem]), " or "),
            remarks=_facts(details[problem], variants[problem]) + _tuning(choices[problem]),
        )
        for problem in natural_order(targets)
    }


def _by_problem(frame: pd.DataFrame, *columns: str) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for problem, *values in frame[["problem", *columns]].drop_duplicates().to_numpy(object):
        found[problem].append(values)
    return found


def _source(variants: list[tuple[float, bool]]) -> str:
    return "the known optimum" if variants[0][1] else "the best value found"


def _reference(variants: list[tuple[float, bool]]) -> str:
    value, source = variants[0][0], _source(variants)
    if len(variants) > 1:
        return f"{source} on each fold"
    return "unknown" if math.isnan(value) else f"{value:.7g}, {source}"


def _budget(iterations: float, seconds: float, tolerance: float) -> str:
    limits = [] if math.isnan(iterations) else [counted(int(iterations), "iteration")]
    limits += [] if math.isnan(seconds) else [f"{seconds:g} s"]
    return " and ".join(limits) + (f" with tolerance {tolerance:g}" if tolerance else "")


def walk_times(details: dict[str, Any]) -> str:
    times = [(name, details.get(f"{name}_time")) for name in ("hitting", "target")]
    return ", ".join(f"{name} time {figures(steps)}" for name, steps in times if steps is not None)


def _facts(facts: dict[str, Any], variants: int) -> str:
    times, folds = walk_times(facts), facts.get("folds") or 0
    walk = f" Sampling has {times.replace(',', ' and')}." if times else ""
    return walk + f" Only {variants} of the {folds} folds ran." * (variants < folds)


def _tuning(choices: list[tuple[str, str]]) -> str:
    chosen = [f"{solver} ({_plain(json.loads(text))})" for solver, text in choices]
    return f" Tuned: {'; '.join(sorted(chosen))}." if chosen else ""


def _plain(facts: dict[str, Any]) -> str:
    return ", ".join(f"{key}: {value}" for key, value in facts.items())


def describe(problems: dict[str, Setting], with_target: bool = True) -> str:
    """The setting of one or more problems, as sentences."""

    def shared(field: str) -> str:
        holders = defaultdict(list)
        for name, setting in problems.items():
            holders[getattr(setting, field)].append(name)
        *others, usual = sorted(holders, key=lambda value: len(holders[value]))
        if not others:
            return str(usual)
        rest = listing(holders[usual]) if len(holders[usual]) == 1 else "the rest"
        exceptions = listing((f"{value} on {listing(holders[value])}" for value in others), "; ")
        return f"{exceptions}; {usual} on {rest}"

    reference = shared("source" if len(problems) > 1 else "reference")
    remarks = [
        f" On {name}:" * (len(problems) > 1) + setting.remarks
        for name, setting in problems.items()
        if setting.remarks
    ]
    target = f"Target gap: {shared('target')}. Reference: {reference}. " * with_target
    return f"{target}Budget: {shared('budget')}. Seeds: {shared('seeds')}.{listing(remarks, '')}"
