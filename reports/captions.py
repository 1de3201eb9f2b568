"""How the solvers met each problem, in words: targets, references, budgets and seeds."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from stepbench.core.status import Status
from stepbench.reports.comparison import Comparison
from stepbench.reports.details import problem_details
from stepbench.reports.layout import figures
from stepbench.reports.tuning import tuning_in_brief
from stepbench.reports.wording import counted, listing, natural_order

_BUDGET = ["budget_iterations", "budget_seconds", "tolerance"]
_DESCRIBED = [*_BUDGET, "solver", "seed", "variant", "status", "iterations", "target"]
_DESCRIBED += ["tuned", "details"]
_ROUNDING = 1e-12  # in a gap
_UNSETTLED = " The optimum may be much lower, so true gaps may be larger"
_UNEVEN = (
    " This walk visits nodes unevenly, so a method that weights all visits alike, such as psgd or "
    "srmm, minimizes a weighted mean, and not the plain one that is judged; sampler=metropolis "
    "visits evenly."
)
_ADVICE = (
    ", and nothing counts as reached. Run again with a larger --settle, or give a target that "
    "needs no reference, such as objective=VALUE or accuracy=0.9."
)


@dataclass(frozen=True)
class Setting:
    """How the solvers met one problem, in words."""

    target: str
    source: str
    reference: str
    budget: str
    seeds: str
    doubts: str
    remarks: str


def settings(comparison: Comparison, by: pd.Series) -> dict[str, Setting]:
    """The setting of each group of runs on a problem, in natural order. `by` names their groups."""
    problem_of = dict(zip(by.tolist(), comparison.runs.problem.tolist(), strict=True))
    runs = comparison.runs[_DESCRIBED].assign(problem=by)
    ran = runs.status != Status.SKIPPED
    runs = runs[ran | ~ran.groupby(runs.problem).transform("any")]
    budgets = _by_problem(runs, *_BUDGET)
    seeds = _by_problem(runs.groupby(["problem", "solver"]).size().reset_index(name="n"), "n")
    references = _references(comparison)
    details = problem_details(runs)
    choices = _by_problem(runs[runs.tuned != ""], "solver", "tuned")
    added = _by_problem(runs[runs.details.str.contains('"additions"')], "solver", "details")
    targets = _by_problem(runs, "target")
    folds = runs.groupby(["problem", "variant"]).seed.nunique().groupby("problem")
    variants, uneven = folds.size().to_dict(), (folds.nunique() > 1).to_dict()
    return {
        problem: Setting(
            target=target_text(comparison, targets[problem][0][0]),
            **references[problem_of[problem]],
            budget=listing((budget_text(*budget) for budget in budgets[problem]), "; or "),
            seeds=listing((n for (n,) in seeds[problem]), " or "),
            remarks=_facts(details[problem], variants[problem], uneven[problem])
            + additions(added[problem])
            + tuning_in_brief(choices[problem]),
        )
        for problem in natural_order(targets)
    }


def _by_problem(frame: pd.DataFrame, *columns: str) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for problem, *values in frame[["problem", *columns]].drop_duplicates().to_numpy(object):
        found[problem].append(values)
    return found


def target_text(comparison: Comparison, value: float) -> str:
    if not comparison.target or comparison.goal == "gap":
        return f"{value:g}"
    return f"{value:.12g} or {'more' if comparison.target.rising else 'less'}"


def _references(comparison: Comparison) -> dict[str, dict[str, str]]:
    """For each problem, what its gaps start from, and what a reader must know to trust them."""
    groups = comparison.results.references.groupby("problem")
    summary = groups.agg({"value": "first", "known": "all", "finest": "max", "beaten": "max"})
    texts = {}
    for it in summary.assign(variants=groups.size()).itertuples():
        source, precision, doubts = "the known optimum", "", ""
        if not math.isnan(it.beaten):
            doubts = (
                f" A run beat the stated optimum of {it.beaten:.7g}, so the better value is used."
            )
        if it.Index in comparison.unsettled:
            source = "the best value found, which is not settled"
            doubts += _UNSETTLED + (_ADVICE if comparison.goal == "gap" else ".")
        elif not it.known:
            source = "the best value found, settled"
            precision = f" for gaps down to {it.finest:.1g}" * (it.finest > _ROUNDING)
        value = f"{it.value:.7g}" if it.variants == 1 else "on each fold"
        reference = "unknown" if math.isnan(it.value) else f"{value}, {source}{precision}"
        texts[it.Index] = {"source": source, "reference": reference, "doubts": doubts}
    return texts


def budget_text(iterations: float, seconds: float, tolerance: float) -> str:
    limits = [] if math.isnan(iterations) else [counted(int(iterations), "iteration")]
    limits += [] if math.isnan(seconds) else [f"{seconds:g} s"]
    return " and ".join(limits) + (f" with tolerance {tolerance:g}" if tolerance else "")


def walk_times(details: dict[str, Any]) -> str:
    times = [(name, details.get(f"{name}_time")) for name in ("hitting", "target")]
    return ", ".join(f"{name} time {figures(steps)}" for name, steps in times if steps is not None)


def _facts(facts: dict[str, Any], variants: int, uneven: bool) -> str:
    times, folds = walk_times(facts), facts.get("folds") or 0
    text = f" Sampling has {times.replace(',', ' and')}." if times else ""
    text += f" {facts['caption']}" if facts.get("caption") else ""
    text += _UNEVEN * bool(facts.get("uneven"))
    text += " Some folds ran on more seeds than others." * (uneven and folds > 0)
    return text + f" Only {variants} of the {folds} folds ran." * (variants < folds)


def additions(details: Iterable[tuple[str, str]]) -> str:
    """What stepbench added to the optimizers of another library, or chose for them."""
    solvers: dict[str, set[str]] = defaultdict(set)
    for solver, text in details:
        for addition in json.loads(text).get("additions", ()):
            solvers[addition].add(solver)
    return "".join(
        f" {what[0].upper()}{what[1:]}: {listing(natural_order(names))}."
        for what, names in sorted(solvers.items())
    )


def describe(problems: dict[str, Setting], goal: str | None) -> str:
    """The setting of one or more problems, as sentences. With no `goal`, less the target."""

    def holders(field: str) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, setting in problems.items():
            found[getattr(setting, field)].append(name)
        return found

    def shared(field: str) -> str:
        names = holders(field)
        *others, usual = sorted(names, key=lambda value: len(names[value]))
        if not others:
            return usual
        rest = listing(names[usual]) if len(names[usual]) == 1 else "the rest"
        exceptions = listing((f"{value} on {listing(names[value])}" for value in others), "; ")
        return f"{exceptions}; {usual} on {rest}"

    def remarks(field: str) -> str:
        said = [
            f" On {listing(names)}:" * (len(problems) > 1) + text
            for text, names in holders(field).items()
            if text
        ]
        return listing(said, "")

    rest = f"Budget: {shared('budget')}. Seeds: {shared('seeds')}.{remarks('remarks')}"
    if goal is None:
        return rest
    reference = shared("source" if len(problems) > 1 else "reference")
    return f"Target {goal}: {shared('target')}. Reference: {reference}.{remarks('doubts')} {rest}"
