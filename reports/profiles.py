"""Performance profiles (Dolan and Moré, 2002) and data profiles (Moré and Wild, 2009).

An instance is a problem with a seed. Each problem has the same weight, whoever solved it.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stepbench.core.status import Status
from stepbench.reports.comparison import Comparison
from stepbench.reports.likeness import require_alike
from stepbench.reports.metrics import Metric, NothingToShow, is_shared, losses, uses


def instance_costs(comparison: Comparison, metric: Metric, converged: bool = False) -> pd.DataFrame:
    """Instances by solvers: the cost to the target, or to the status `converged`, else infinity.

    Only seeds that all of a problem's solvers share count, and a solver that did not run on a
    problem did not solve it. A solver whose cost is unknown or shared is left out, as is
    a problem on which the target cannot be judged.
    """
    runs = comparison.runs
    require_alike(runs, metric.is_timed)
    if converged and metric.is_cost:
        if not runs.tolerance.any():
            raise NothingToShow("no run could converge, since none had a tolerance")
        cost = runs[metric.name].where(runs.status == Status.CONVERGED, np.inf)
    elif metric.is_cost:
        cost = losses(comparison.results, metric, comparison.target)
    else:
        raise NothingToShow(f"a profile needs a cost, such as seconds, and not {metric.name}")
    shared_cost = is_shared(runs, metric)
    unknown = cost.isna() | shared_cost | (~uses(runs, metric) & np.isfinite(cost))
    runs = runs[["problem", "seed", "solver"]].assign(cost=cost)
    if not converged:
        runs = runs[~runs.problem.isin(comparison.unjudged)]
        if runs.empty:
            raise NothingToShow("no reference is settled; give a target such as objective=VALUE")
    runs = runs[~runs.solver.isin(runs.solver[unknown[runs.index]].unique())]
    if runs.empty:
        why = ", as batched runs share them; choose another metric" * bool(shared_cost.any())
        raise NothingToShow(f"no solver has a known count of {metric.label}{why}")
    rivals = runs.groupby("problem").solver.transform("nunique")
    shared = runs[runs.groupby(["problem", "seed"]).solver.transform("size") == rivals]
    for problem in set(runs.problem.unique()) - set(shared.problem.unique()):
        raise NothingToShow(f"a profile needs a seed that all solvers share; {problem} has none")
    return shared.pivot(index=["problem", "seed"], columns="solver", values="cost").fillna(np.inf)


def ratios(costs: pd.DataFrame) -> pd.DataFrame:
    """Each cost over the best on its instance; infinite where the solver failed.

    A cost of 0 counts as half the instance's least other cost, which keeps the order.
    """
    least = costs.where((costs > 0) & np.isfinite(costs)).min(axis=1).fillna(1.0)
    costs = costs.mask(costs == 0, least / 2, axis=0)
    return costs.div(costs.min(axis=1), axis=0).fillna(np.inf)


def weights(costs: pd.DataFrame | pd.Series) -> NDArray[np.float64]:
    """The share of each instance; together they make 1."""
    codes, problems = pd.factorize(costs.index.get_level_values("problem"))
    return 1 / (np.bincount(codes)[codes] * len(problems))


def share_within(values: pd.Series) -> pd.Series:
    """The share of instances whose value is at most each finite one that occurs."""
    steps = pd.Series(weights(values)).groupby(values.to_numpy()).sum().cumsum()
    return steps[np.isfinite(steps.index)]
