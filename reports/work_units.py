"""Where a count of work does not mean the same for every solver, and how to say so."""

from collections.abc import Iterable

import pandas as pd

from stepbench.core.status import SUCCESSES
from stepbench.reports.metrics import finite_sums

_HESSIAN_KINDS = ["hessians", "hessian_products", "hessian_diagonals", "hessian_row_blocks"]


def _on_finite_sums(runs: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """Those counts of the runs that did some work on a finite sum."""
    worked = runs.problem.isin(finite_sums(runs)) & runs.status.isin(SUCCESSES)
    return runs.loc[worked & (runs.iterations > 0), ["problem", "solver", *columns]]


def passes_among_visits(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs whose iteration is a full pass, on finite sums where that of others is a visit."""
    counts = _on_finite_sums(runs, ["visits"])
    passes = counts.visits == 0
    return counts[passes & counts.problem.isin(counts.problem[~passes].unique())]


def full_gradient_users(runs: pd.DataFrame) -> pd.Series:
    counts = _on_finite_sums(runs, ["gradients"])
    return counts.solver[counts.gradients > 0]


def hessian_users(runs: pd.DataFrame) -> pd.Series:
    counts = _on_finite_sums(runs, _HESSIAN_KINDS)
    return counts.solver[(counts[_HESSIAN_KINDS] > 0).any(axis=1)]
