"""What a reader must know to trust a table: targets, budgets, seeds, machines and rules."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from stepbench.reports.comparison import Comparison, natural_order
from stepbench.reports.layout import figures
from stepbench.reports.metrics import Metric, is_batched, is_shared
from stepbench.reports.statistics import SEEDS_FOR_LEVEL
from stepbench.reports.work_units import full_gradient_users, hessian_users, passes_among_visits

_MOST_LISTED = 10
GAP = "The gap is (f - reference) / (f at the start - reference)."


@dataclass(frozen=True)
class Setting:
    """How the solvers met one problem, in words."""

    target: str
    source: str
    reference: str
    budget: str
    seeds: str
    remarks: str


def listing(items: Iterable[object], joint: str = ", ") -> str:
    """Distinct items in order, cut short if there are many."""
    names = natural_order(map(str, items))
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return joint.join(names[:_MOST_LISTED]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def settings(comparison: Comparison) -> dict[str, Setting]:
    """The setting of each problem, in natural order."""
    runs = comparison.runs
    budgets = _by_problem(runs, "budget_iterations", "budget_seconds", "tolerance")
    seeds = _by_problem(runs.groupby(["problem", "solver"]).size().reset_index(name="n"), "n")
    references = _by_problem(comparison.results.references.reset_index(), "value", "known")
    details = _by_problem(runs[runs.details != "{}"].drop_duplicates("problem"), "details")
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


def _facts(details: list[tuple[str]], variants: int) -> str:
    facts = json.loads(details[0][0]) if details else {}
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


def machines(runs: pd.DataFrame) -> str:
    columns = ["host", "processor", "backend", "threads"]
    used = runs[columns].assign(folder=runs.get("folder", "")).drop_duplicates()
    several = used.host.nunique() > 1
    described = [
        (f"{folder}: " if folder else "")
        + (f"{host}, " if several else "")
        + f"{processor}, {backend}, {counted(threads, 'thread')}"
        for host, processor, backend, threads, folder in used.itertuples(index=False)
    ]
    warning = " Times are pooled and compared only within a machine." if several else ""
    return f"Machine{'s' * several}: {listing(described, '; ')}.{warning}{_precision(runs)}"


def _precision(runs: pd.DataFrame) -> str:
    if not (single := runs.dtype == "float32").any():
        return ""
    return f" In float32, though judged in float64: {_which(runs, single)}."


def _which(runs: pd.DataFrame, chosen: pd.Series) -> str:
    """The solvers of these runs, with the problem where they have other runs too."""
    others = runs.solver[~chosen & runs.iterations.notna()].unique()
    if not len(others):
        return "all solvers"
    pairs = runs.loc[chosen, ["solver", "problem"]].drop_duplicates()
    return listing(
        pairs.solver.mask(pairs.solver.isin(others), pairs.solver + " on " + pairs.problem)
    )


def batch_rules(runs: pd.DataFrame, *metrics: Metric) -> list[str]:
    if not any(is_shared(runs, metric).any() for metric in metrics):
        return []
    return [
        "Runs in a batch share their time and memory, so only their counts and accuracy compare. "
        f"Batched: {_which(runs, is_batched(runs))}."
    ]


def work_rules(runs: pd.DataFrame, *metrics: Metric) -> list[str]:
    """What these metrics leave out or mix up, in a batch or on a finite sum."""
    names, rules = {metric.name for metric in metrics}, batch_rules(runs, *metrics)
    if "iterations" in names and len(passes := passes_among_visits(runs)):
        rules.append(
            "Iterations on a finite sum do not compare: one is a full pass for "
            f"{listing(passes.solver.unique())}, and a visit for the others."
        )
    if "component_gradients" in names:
        if len(full_gradient_users(runs)):
            rules.append("A full gradient counts as one for each component.")
        if len(users := hessian_users(runs)):
            rules.append(f"Not counted: the Hessian calls of {listing(users.unique())}.")
    return rules


def interval_name(seeds: Iterable[int]) -> str:
    """What the brackets or bands hold, given each cell's number of seeds."""
    kinds = {size >= SEEDS_FOR_LEVEL for size in seeds if size > 1}
    if len(kinds) == 2:
        return f"95% interval, or range below {SEEDS_FOR_LEVEL} seeds"
    return "" if not kinds else "95% interval" if kinds.pop() else "range"


def reading_rules(cells: pd.DataFrame) -> str:
    if not (interval := interval_name(cells.runs.unique())):
        return "One seed, so no interval and no test. Bold: the best. A dash: not reached."
    return (
        f"Median [{interval}] over seeds. Bold: the best, and those that a paired t-test at 5% "
        "cannot tell from it. A dash: not reached, or failed, on half the seeds or more."
    )
