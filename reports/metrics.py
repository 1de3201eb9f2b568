"""What solvers can be compared by, and each run's value of it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from stepbench.core.errors import InputError, unknown_name
from stepbench.core.status import KINDS, SCORES, SUCCESSES, Status
from stepbench.results.runs import Runs
from stepbench.results.targets import Target

FAILURES = (Status.DIVERGED, Status.INFEASIBLE, Status.TIMEOUT, Status.ERROR)


class NothingToShow(InputError):
    """These results lack what a table or a figure needs. A report leaves that part out."""


@dataclass(frozen=True)
class Metric:
    """A way to compare runs.

    Attributes
    ----------
    is_cost : read from the trace where the target is first met, and not at the run's end.
    is_count : a kind of call.
    floor : runs are compared by ratios of values, which count as equal below this. With None,
        they are compared by differences.
    sign : -1 if higher is better.
    is_score : it judges an answer, on the problems that have it, and counts each fold once.
    """

    name: str
    column: str
    label: str
    is_cost: bool = False
    is_count: bool = False
    floor: float | None = 1e-300
    sign: int = 1
    unit: float = 1.0
    note: str = ""
    is_score: bool = False

    @property
    def title(self) -> str:
        return f"{self.label} to target" if self.is_cost else self.label

    @property
    def is_timed(self) -> bool:
        return self.column == "seconds"

    @property
    def is_shared_by_batch(self) -> bool:
        return self.column in ("seconds", "memory")


_CALLS = "Calls of other kinds do not count."
_MEMORY = (
    "Memory is the most that the solver held at once over its whole run, beyond the data, with "
    "native allocations and child processes."
)
METRICS = {
    metric.name: metric
    for metric in (
        Metric("seconds", "seconds", "seconds", is_cost=True),
        Metric("iterations", "iteration", "iterations", is_cost=True),
        Metric("memory", "memory", "peak memory (MiB)", unit=2**20, note=_MEMORY),
        Metric("gap", "gap", "final gap", floor=1e-12),
        Metric("objective", "objective", "final objective", floor=None),
        Metric("stationarity", "stationarity", "final stationarity"),
        Metric("relative_error", "relative_error", "final relative error"),
        Metric("exponent", "exponent", "complexity exponent", floor=None),
        Metric("accuracy", "accuracy", "held-out accuracy", floor=None, sign=-1, is_score=True),
        Metric("f_score", "f_score", "held-out F-score", floor=None, sign=-1, is_score=True),
    )
}
_ALIASES = {"time": "seconds", "iteration": "iterations"}


def get_metric(
    name: str, kinds: Iterable[str] = KINDS, own: Mapping[str, Metric] | None = None
) -> Metric:
    key = _ALIASES.get(name, str(name).replace("-", "_"))
    if key in kinds:
        return Metric(key, key, key.replace("_", " "), is_cost=True, is_count=True, note=_CALLS)
    if key not in (known := {**METRICS, **(own or {})}):
        raise unknown_name("metric", name, [*known, *kinds])
    return known[key]


def own_metrics(results: Runs) -> dict[str, Metric]:
    """What problems, solvers and the user's functions have added to the traces."""
    found, declared = {}, results.declared
    for name in declared.columns:
        sign = -1 if declared.better.get(name) == "higher" else 1
        own = Metric(name, name, f"final {name.replace('_', ' ')}", floor=None, is_score=True)
        found[name] = replace(own if name in declared.given else METRICS.get(name, own), sign=sign)
    return found


def scores_of(results: Runs) -> list[Metric]:
    """What an overview shows: held-out scores, the user's metrics, and what has a direction."""
    own, declared = own_metrics(results), results.declared
    names = dict.fromkeys([*SCORES, *declared.better, *declared.given])
    known = (name for name in names if name in own and name not in declared.disputed)
    return [own[name] for name in known if results.runs[name].notna().any()]


def losses(results: Runs, metric: Metric, target: Target | None = None) -> pd.Series:
    """Per run, the metric with lower as better: infinite for a failure, NaN if unknown."""
    runs = results.runs
    if metric.is_cost:
        return results.costs(metric.column, target).mask(is_shared(runs, metric))
    if metric.column not in runs or (metric.is_score and runs[metric.column].isna().all()):
        raise NothingToShow(f"no run here has a {metric.label}")
    values = metric.sign * runs[metric.column].astype(float) / metric.unit
    return values.where(runs.status.isin(SUCCESSES), math.inf).mask(is_shared(runs, metric))


def is_batched(runs: pd.DataFrame) -> pd.Series:
    return runs.shared_seconds.notna()


def is_shared(runs: pd.DataFrame, metric: Metric) -> pd.Series:
    """True for a run that has no value of its own, since it ran in a batch."""
    return is_batched(runs) & metric.is_shared_by_batch


def only_batched(runs: pd.DataFrame) -> bool:
    """Whether batches left no run with a time."""
    return bool(is_batched(runs).any() and runs.seconds.isna().all())


def uses(runs: pd.DataFrame, metric: Metric) -> pd.Series:
    """False for a run that iterated without one call of this kind: its count of 0 is no win."""
    if not metric.is_count:
        return pd.Series(True, runs.index)
    return ~((runs[metric.column] == 0) & (runs.iterations > 0))


def counted_kinds(runs: pd.DataFrame, kinds: Iterable[str]) -> list[str]:
    """The kinds of work that some run is known to have done, those of most solvers first."""
    users = {kind: runs.solver[runs[kind] > 0].nunique() for kind in kinds}
    return sorted((kind for kind in users if users[kind]), key=lambda kind: -users[kind])


def scores(runs: pd.DataFrame) -> list[str]:
    """The held-out scores that some run has."""
    return [score for score in SCORES if score in runs and runs[score].notna().any()]


def finite_sums(runs: pd.DataFrame) -> set[str]:
    """The problems on which runs have counted component gradients."""
    return set(runs.problem[runs.component_gradients > 0].unique())


def default_cost(runs: pd.DataFrame) -> str:
    """An iteration of a finite-sum method may read one component or all, so count those."""
    sums_only = len(finite_sums(runs)) == runs.problem.nunique()
    return "component_gradients" if sums_only else "iterations"


def is_averaged(runs: pd.DataFrame, metric: Metric) -> pd.Series:
    """True where a held-out score is cross-validated: it is then reported as the folds' mean."""
    return _has_folds(runs) if metric.name in SCORES else pd.Series(False, runs.index)


def draws_of(runs: pd.DataFrame, metric: Metric) -> pd.Series:
    """What makes runs independent: their seed, or for a score the fold that is held out."""
    if not metric.is_score:
        return runs.seed
    return runs.variant.where(_has_folds(runs), runs.seed)


def _has_folds(runs: pd.DataFrame) -> pd.Series:
    return runs.groupby("problem").variant.transform("nunique") > 1
