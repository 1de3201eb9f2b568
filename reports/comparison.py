"""From runs to cells: a median for each problem and solver, its rank, and a ranking of solvers."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from stepbench.core.options import checked
from stepbench.core.status import Status
from stepbench.options import Positive
from stepbench.reports.analysis import Analysis
from stepbench.reports.exponent_cells import with_exponents
from stepbench.reports.machines import hosts
from stepbench.reports.metrics import (
    FAILURES,
    SCORES,
    Metric,
    get_metric,
    is_batched,
    losses,
    uses,
)
from stepbench.reports.statistics import is_not_worse, median_intervals
from stepbench.reports.wording import natural_order
from stepbench.reports.work_units import passes_among_visits

STATUSES = (*FAILURES, Status.SKIPPED)


def is_patchy(runs: pd.DataFrame) -> bool:
    """Whether some solver did not run on some problem."""
    pairs = len(runs[["problem", "solver"]].drop_duplicates())
    return bool(pairs < runs.problem.nunique() * runs.solver.nunique())


class Comparison:
    """Results at one target; with None, at each problem's own."""

    def __init__(self, results: Analysis, target: float | None = None) -> None:
        self.results = results
        self.target: float | None = checked("target", target, Positive | None)
        self._cells: dict[tuple[Metric, bool], pd.DataFrame] = {}
        self._tallies: dict[bool, tuple[pd.DataFrame, pd.DataFrame]] = {}

    def metric(self, name: str) -> Metric:
        return get_metric(name, self.results.kinds)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The runs, with `host`, `reached`, and the `target` that holds here."""
        runs = self.results.runs
        reached = self.results.costs("iteration", self.target) < math.inf
        return runs.assign(host=hosts(runs), reached=reached, target=self.target or runs.target)

    def cells(self, metric: Metric, by_machine: bool = False) -> pd.DataFrame:
        """A row per problem and solver; for times, or if asked, per machine too.

        `row` names the problem, and the machine if the seeds of a solver ran on several.
        `best` marks the best of a contest (a problem on a machine) and those level with it.
        A `shared` cell has a batched run, and so neither a median nor a rank.
        """
        key = (metric, by_machine or metric.is_timed)
        if key not in self._cells:
            self._cells[key] = self._summarize(*key)
        return self._cells[key]

    def _tally(self, by_machine: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
        """What all metrics share: each run's `cell`, and each cell's counts and final gap."""
        if by_machine not in self._tallies:
            runs = self.runs[["problem", "solver", "seed", "reached", "target"]].assign(
                host=self.runs.host if by_machine else "",
                batched=is_batched(self.runs),
                **{status.value: self.runs.status == status for status in STATUSES},
            )
            groups = runs.groupby(["problem", "host", "solver"])
            cell = groups.ngroup().to_numpy()
            cells = groups[["reached", "batched", *STATUSES]].sum()
            cells = cells.assign(runs=groups.size(), target=groups.target.first()).reset_index()
            split = cells.problem.isin(cells.problem[cells.duplicated(["problem", "solver"])])
            cells = cells.assign(
                failed=cells[list(FAILURES)].sum(axis=1),
                gap=median_intervals(losses(self.results, get_metric("gap")), cell)["median"],
                contest=cells.groupby(["problem", "host"]).ngroup(),
                row=cells.problem.mask(split, cells.problem + " on " + cells.host),
            )
            self._tallies[by_machine] = runs[["problem", "seed"]].assign(cell=cell), cells
        return self._tallies[by_machine]

    def _summarize(self, metric: Metric, by_machine: bool) -> pd.DataFrame:
        if metric.name == "exponent":
            return with_exponents(self.cells(get_metric("gap")), self.results.exponents())
        runs, cells = self._tally(by_machine)
        runs = runs.assign(loss=losses(self.results, metric, self.target))
        cells = cells.assign(
            **median_intervals(runs.loss, runs.cell.to_numpy()),
            unused=np.bincount(runs.cell, uses(self.runs, metric)) == 0,
            shared=(cells.batched > 0) & metric.is_shared_by_batch,
        )
        # A visit and a full pass are both one iteration, so all who got there tie, and none wins.
        unlike = passes_among_visits(self.runs).problem if metric.name == "iterations" else []
        tied = cells.problem.isin(unlike) & np.isfinite(cells["median"])
        cells["rank"] = rank(cells.assign(median=cells["median"].mask(tied, 1.0)), metric)
        cells["best"] = _level_with_best(cells, runs, metric) & ~tied
        if cells.shared.any():  # the one solver that has a time has beaten nobody
            rivals = (~cells.shared & (cells.skipped < cells.runs)).groupby(cells.contest)
            is_alone = rivals.transform("sum") == 1
            cells["best"] &= ~(is_alone & cells.shared.groupby(cells.contest).transform("any"))
        if metric.sign < 0:
            cells[["median", "low", "high"]] = -cells[["median", "high", "low"]].to_numpy()
        if metric.name in SCORES:
            scored = runs.problem[self.runs[metric.column].notna()]
            cells = cells[cells.problem.isin(scored.unique())]
        elif metric.is_count:
            counting = runs.problem[self.runs[metric.column] > 0].unique()
            cells = cells[cells.problem.isin(counting)] if len(counting) else cells
        return cells


def rank(cells: pd.DataFrame, metric: Metric) -> pd.Series:
    """Places within each contest. Behind those with a median come the others, by final gap."""
    value = cells["median"].clip(lower=metric.floor)
    idle = cells.unused & np.isfinite(value)
    behind = cells.gap.where(np.isinf(value), 0.0).fillna(math.inf)
    # Two codes of one method differ by rounding, which must not decide a place.
    keys = [_rounded(value.mask(idle)), _rounded(behind)]
    order = cells.groupby(keys).ngroup()
    return order.where(order >= 0).groupby(cells.contest).rank()


def _rounded(values: pd.Series) -> pd.Series:
    mantissa, exponent = np.frexp(values)
    return np.ldexp(mantissa.round(10), exponent)


def _level_with_best(cells: pd.DataFrame, runs: pd.DataFrame, metric: Metric) -> pd.Series:
    rivals = cells[np.isfinite(cells["median"]) & cells["rank"].notna()]
    top = rivals["rank"] == rivals.groupby("contest")["rank"].transform("min")
    if top.all():
        return pd.Series(cells.index.isin(top.index), cells.index)
    leaders = rivals[top].drop_duplicates("contest").index
    runs = runs[["cell", "seed", "loss"]].join(rivals.contest, on="cell", how="inner")
    pairs = runs.merge(runs[runs.cell.isin(leaders)], on=["contest", "seed"], suffixes=("", "_top"))
    level = is_not_worse(pairs.loss, pairs.loss_top, pairs.cell, metric.floor)
    return pd.Series(cells.index.isin([*top.index[top], *level.index[level]]), cells.index)


def ranking(cells: pd.DataFrame) -> pd.DataFrame:
    """Solvers by the number of problems on which they have a median, then by their mean place."""
    cells = cells[~cells.shared]
    per_problem = (
        cells.assign(solved=np.isfinite(cells["median"]) & cells["rank"].notna())
        .groupby(["solver", "problem"])
        .agg({"solved": "all", "best": "all", "rank": "mean", "failed": "sum", "runs": "sum"})
    )
    groups = per_problem.groupby("solver")
    solvers = groups.sum().assign(rank=groups["rank"].mean(), problems=groups.size())
    solvers = solvers.loc[natural_order(solvers.index)]
    solvers = solvers.sort_values(["solved", "rank"], ascending=[False, True], kind="stable")
    order = solvers.groupby([-solvers.solved, solvers["rank"]]).ngroup()
    return solvers.assign(place=order.where(order >= 0).rank(method="min"))
