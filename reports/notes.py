"""The notes below a table or a figure: machines, and the rules for reading it."""

from collections.abc import Iterable

import pandas as pd

from stepbench.reports.metrics import Metric, is_batched, is_shared
from stepbench.reports.statistics import SEEDS_FOR_LEVEL
from stepbench.reports.wording import counted, listing
from stepbench.reports.work_units import full_gradient_users, hessian_users, passes_among_visits

GAP = "The gap is (f - reference) / (f at the start - reference)."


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
    return f"Machine{'s' * several}: {listing(described, '; ')}.{warning}{precision(runs)}"


def precision(runs: pd.DataFrame) -> str:
    """A sentence to append, if any run was in float32."""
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
