"""The notes below a table or a figure: machines, and the rules for reading it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from stepbench.core.status import Status
from stepbench.reports.comparison import Comparison
from stepbench.reports.metrics import FAILURES, Metric, finite_sums, is_batched, is_shared, losses
from stepbench.reports.statistics import SEEDS_FOR_LEVEL
from stepbench.reports.wording import counted, cut, listing
from stepbench.reports.work_units import full_gradient_users, hessian_users, passes_among_visits

GAP = "The gap is (f - reference) / (f at the start - reference)."
_UNMEASURED = "it was not measured"
#: The column that says why a value is unknown, and what to say if it does not.
_REASONS = {
    "seconds": ("why_no_seconds", _UNMEASURED),
    "memory": ("why_no_memory", _UNMEASURED),
    "count": ("why_no_counts", "it worked on the problem's data, outside the counted calls"),
}
_MOST_REASONS = 5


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
    if not finite_sums(runs):
        return rules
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
        return f"95% interval, or range below {SEEDS_FOR_LEVEL} seeds or folds"
    return "" if not kinds else "95% interval" if kinds.pop() else "range"


def has_dashes(cells: pd.DataFrame, intervals: bool) -> bool:
    shown = cells[(cells.skipped < cells.runs) & ~cells.unused]
    return bool(np.isinf(shown[["median", *["low", "high"] * intervals]]).any(axis=None))


def reading_rules(*frames: pd.DataFrame, intervals: bool = True) -> str:
    """What the numbers are, and what each mark means that these cells have."""
    cells = pd.concat(frames)
    interval = interval_name(cells.draws[~cells.averaged].unique())
    rules = {
        f"Median{f' [{interval}]' * intervals} over seeds.": interval,
        f"Held-out scores: mean{' [range]' * intervals} over folds.": cells.averaged.any(),
        "A score counts each fold once.": (cells.draws < cells.runs).any(),
        "One seed, so no interval and no test.": (cells.draws == 1).all(),
        "Bold: the best.": cells.best.any(),
        "Values too close to be measured apart are level.": any(
            frame.contest[frame.best].duplicated().any() for frame in frames
        ),
        "Failures break a tie.": (cells["rank"].notna() & (cells.failed + cells.lost > 0)).any(),
        "†: not shown to be worse (within a factor of two, and by a paired t-test).": (
            cells.not_worse.any()
        ),
        "A dash: not reached, or failed, on half the seeds or more.": has_dashes(cells, False),
        "A dash in an interval: a run that missed, or failed.": has_dashes(
            cells[np.isfinite(cells["median"])], intervals
        ),
        "Unused: the solver needs no call of this kind.": cells.unused.any(),
        "Later: after it had met the target, so its cost counts.": (
            cells[[f"{status}_later" for status in FAILURES]].any(axis=None)
        ),
        "Stalled: it stopped short of a solution, which is no failure.": cells.stalled.any(),
        "Solvers are compared only with those that ran on the same terms.": any(cells.terms != ""),
    }
    return " ".join(rule for rule, applies in rules.items() if applies)


def reasons(comparison: Comparison, metric: Metric) -> pd.Series:
    """For each run whose value is unknown, why; unless that is for a batch or a reference."""
    runs = comparison.runs
    unknown = losses(comparison.results, metric, comparison.target).isna()
    if not unknown.any():
        return pd.Series(dtype=str)
    unknown &= runs.problem.isin(comparison.cells(metric).problem.unique())
    unknown &= ~is_shared(runs, metric)
    unknown &= runs.reached | runs.unmeasured | (not metric.is_cost)
    column, usual = _REASONS.get("count" if metric.is_count else metric.name, ("", _UNMEASURED))
    if metric.name in comparison.results.declared.given:
        usual = "it ran without today's version of this metric, or that gave no number"
    said = runs.get(column, pd.Series("", runs.index)).fillna("").replace("", usual)
    lacks = f"it has no {comparison.goal} to hold against the target"
    return said.mask(runs.unmeasured & metric.is_cost, lacks)[unknown]


def why_unknown(comparison: Comparison, *metrics: Metric) -> list[str]:
    """A sentence for each reason, with the solvers concerned."""
    runs, sentences = comparison.runs, []
    for metric in metrics:
        found = reasons(comparison, metric)
        for reason in found.value_counts().index[:_MOST_REASONS]:
            solvers = _which(runs, found.eq(reason).reindex(runs.index, fill_value=False))
            sentences.append(f"Unknown {metric.label} of {solvers}: {reason}.")
    if comparison.unjudged and any(metric.is_cost for metric in metrics):
        sentences.append("With no settled reference, even the lowest run has an unknown cost.")
    return sentences


def explanations(runs: pd.DataFrame) -> list[str]:
    """Why solvers stalled or ended infeasible, which the word alone does not tell."""
    is_odd = runs.status.isin([Status.INFEASIBLE, Status.STALLED]) & (runs.message != "")
    odd = runs.loc[is_odd, ["problem", "solver", "seed", "status", "message"]]
    firsts = odd.sort_values(["problem", "solver", "seed"]).drop_duplicates(["solver", "status"])
    return [
        f"{run.status.capitalize()}: {run.solver} on {run.problem}: {cut(run.message).rstrip('.')}."
        for run in firsts.head(_MOST_REASONS).itertuples()
    ]
