"""From runs to cells: a median for each problem and solver, with its rank and its marks."""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from stepbench.core.points import Array
from stepbench.core.status import Status
from stepbench.reports.analysis import Analysis
from stepbench.reports.exponent_cells import with_exponents
from stepbench.reports.likeness import hosts, terms
from stepbench.reports.metrics import (
    FAILURES,
    METRICS,
    Metric,
    NothingToShow,
    draws_of,
    get_metric,
    is_averaged,
    is_batched,
    losses,
    own_metrics,
    uses,
)
from stepbench.reports.places import is_first, not_worse, ranks
from stepbench.reports.resolution import least_costs, least_memory
from stepbench.reports.statistics import is_not_worse, mean_ranges, median_intervals
from stepbench.reports.work_units import passes_among_visits
from stepbench.results.targets import Target, TargetLike, is_in_doubt

#: The statuses that a table mentions.
STATUSES = (*FAILURES, Status.STALLED, Status.SKIPPED)


def is_patchy(runs: pd.DataFrame) -> bool:
    """Whether some solver did not run on some problem."""
    pairs = len(runs[["problem", "solver"]].drop_duplicates())
    return bool(pairs < runs.problem.nunique() * runs.solver.nunique())


class Comparison:
    """Results at one target; with None, at each problem's own."""

    def __init__(self, results: Analysis, target: TargetLike = None) -> None:
        self.results = results
        self.target = Target.parse(target, results.declared.higher)
        self._cells: dict[tuple[Metric, bool], pd.DataFrame] = {}
        self._terms: dict[bool, pd.Series] = {}
        self._tallies: dict[bool, tuple[pd.DataFrame, pd.DataFrame]] = {}

    def metric(self, name: str) -> Metric:
        metric = get_metric(name, self.results.kinds, own_metrics(self.results))
        if metric.name in self.results.declared.disputed:
            raise NothingToShow(
                f"a higher {metric.name} is better on some of these problems and worse on others; "
                "choose among them"
            )
        return metric

    def cost(self, name: str) -> Metric:
        """The metric, where a number of the user's that never falls serves as a count."""
        metric, trace = self.metric(name), self.results.checkpoints
        if metric.name in METRICS or metric.is_cost:
            return metric
        if (trace.groupby("run")[metric.column].diff() < 0).any():
            return metric
        label = metric.label.removeprefix("final ")
        return replace(metric, label=label, is_cost=True, is_score=False, floor=1e-300, sign=1)

    @property
    def goal(self) -> str:
        """The measure that the target is a value of."""
        return self.target.measure if self.target else "gap"

    @cached_property
    def unsettled(self) -> set[str]:
        """The problems whose reference is too rough for the target, or else for their own gap."""
        runs, gap = self.results.runs, self.target if self.goal == "gap" else None
        doubted = is_in_doubt(gap, runs, self.results._finest) & runs.reference.notna()
        return set(runs.problem[doubted].unique())

    @property
    def unjudged(self) -> set[str]:
        """The problems on which it is unknown who met the target."""
        return self.unsettled if self.goal == "gap" else set()

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The runs, with `host`, the `target`'s value, `reached`, and the iteration of that.

        An `unmeasured` run lacks the number that the target is a level of.
        """
        runs, hit = self.results.runs, self.results.costs("iteration", self.target)
        target = self.target.value if self.target else runs.target
        reached = (hit < math.inf) & ~runs.problem.isin(self.unjudged)
        own = {"host": hosts(runs), "first_hit": hit, "reached": reached, "target": target}
        return runs.assign(**own, unmeasured=hit.isna() & (self.goal != "gap"))

    def cells(self, metric: Metric, timed: bool = False) -> pd.DataFrame:
        """A row per problem, solver and `terms`, which are those of times if `timed`.

        The cells of a problem on equal terms form a `contest`, which `row` names. In it, `best`
        marks the first, and `not_worse` those that are not shown to be behind. A cell has no
        `rank` if its median is infinite or `unknown`, if the kind of call is `unused`, or if the
        contest is `void`. A `shared` cell is unknown because it has a batched run.
        In an `averaged` cell, `median` holds the mean over folds.
        """
        key = (metric, (timed or metric.is_timed) and self._clocks_differ)
        if key not in self._cells:
            self._cells[key] = self._summarize(*key)
        return self._cells[key]

    def rows(self, timed: bool) -> pd.Series:
        """The name of each run's contest."""
        runs, cells = self._tally(timed)
        return cells.row.take(runs.cell).set_axis(runs.index)

    def terms(self, timed: bool) -> pd.Series:
        """What sets each run apart from others on its problem; see `likeness.terms`."""
        if timed not in self._terms:
            self._terms[timed] = terms(self.runs, timed)
        return self._terms[timed]

    @cached_property
    def _clocks_differ(self) -> bool:
        """Unless they do, times and counts share their cells."""
        return not self.terms(True).equals(self.terms(False))

    def _tally(self, timed: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
        """What all metrics share: each run's `cell`, and each cell's counts and final gap."""
        timed &= self._clocks_differ
        if timed not in self._tallies:
            ended = {status.value: self.runs.status == status for status in STATUSES}
            ended |= {f"{status}_later": ended[status] & self.runs.reached for status in FAILURES}
            counted = ["reached", "unmeasured"]
            runs = self.runs[["problem", "solver", "seed", "target", "host", *counted]].assign(
                terms=self.terms(timed), batched=is_batched(self.runs), **ended
            )
            groups = runs.groupby(["problem", "terms", "solver"])
            cell = groups.ngroup().to_numpy()
            cells = groups[[*counted, "batched", *ended]].sum()
            cells = cells.join(groups[["target", "host"]].first()).assign(runs=groups.size())
            cells = cells.reset_index()
            cells = cells.assign(
                failed=cells[list(FAILURES)].sum(axis=1),
                gap=median_intervals(losses(self.results, get_metric("gap")), cell)["median"],
                contest=cells.groupby(["problem", "terms"]).ngroup(),
                row=cells.problem.mask(cells.terms != "", cells.problem + " " + cells.terms),
            )
            self._tallies[timed] = runs[["seed"]].assign(cell=cell), cells
        return self._tallies[timed]

    def _summarize(self, metric: Metric, timed: bool) -> pd.DataFrame:
        if metric.name == "exponent":
            return with_exponents(self.cells(get_metric("gap")), self.results.exponents())
        runs, cells = self._tally(timed)
        loss = losses(self.results, metric, self.target)
        if metric.is_cost:  # one unsettled fold leaves all in doubt
            loss = loss.mask(np.isfinite(loss) & ~self.runs.reached)
        runs = runs.assign(loss=loss)
        cell = runs.cell.to_numpy()
        draws = _by_fold(runs, draws_of(self.runs, metric)) if metric.is_score else runs
        summary = median_intervals(draws.loss, draws.cell.to_numpy())
        if (averaged := np.bincount(cell, is_averaged(self.runs, metric)) > 0).any():
            summary[averaged] = mean_ranges(draws.loss, draws.cell.to_numpy())[averaged]
        unused = self._is_unused(metric, cell, summary["median"])
        own = {
            "averaged": averaged,
            "draws": np.bincount(draws.cell),
            "lost": np.bincount(cell, np.isinf(runs.loss)),
            "shared": (cells.batched > 0) & metric.is_shared_by_batch,
            "unused": unused,
            "unknown": summary["median"].isna() & ~unused,
            "loss": summary["median"],
        }
        cells = pd.concat([cells, summary, pd.DataFrame(own)], axis=1)
        cells["void"] = self._is_void(metric, cells)
        cells = self._ranked(metric, cells, draws)
        if metric.sign < 0:
            cells[["median", "low", "high"]] = -cells[["median", "high", "low"]].to_numpy()
        return cells[cells.problem.isin(self._problems_with(metric).unique())]

    def _is_unused(self, metric: Metric, cell: Array, median: pd.Series) -> pd.Series:
        """Whether a solver got on without this kind of call, so that its 0 is no win."""
        if not metric.is_count:
            return pd.Series(False, median.index)
        idle, used = ~uses(self.runs, metric), self.runs[metric.column] > 0
        never = (np.bincount(cell, idle) > 0) & (np.bincount(cell, used) == 0)
        return never | ((median == 0) & (median_intervals(self.runs.first_hit, cell)["median"] > 0))

    def _is_void(self, metric: Metric, cells: pd.DataFrame) -> pd.Series:
        """Whether the target cannot be judged, or a solver's only rivals do not compare with it."""
        untimed = cells.shared | (cells.unknown & metric.is_timed)
        contest = cells.contest.to_numpy()
        rivals = np.bincount(contest, ~untimed & (cells.skipped < cells.runs))[contest]
        apart = (cells.terms != "") | (np.bincount(contest, untimed)[contest] > 0)
        unjudged = cells.problem.isin(self.unjudged) & metric.is_cost
        return unjudged | (apart & (rivals < 2))

    def _ranked(self, metric: Metric, cells: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
        value = least = cells["median"].clip(lower=metric.floor).mask(cells.unused | cells.void)
        if metric.is_cost:
            trace, hit = self.results.checkpoints, self.runs.first_hit
            bounds = least_costs(trace, metric.column, hit, runs.loss)
            least = median_intervals(bounds, runs.cell.to_numpy())["median"]
        elif metric.name == "memory":
            least = least_memory(value)
        # A visit and a full pass are both one iteration, so all who got there tie, and none wins.
        unlike = passes_among_visits(self.runs).problem if metric.name == "iterations" else []
        tied = cells.problem.isin(set(unlike)) & np.isfinite(value)
        cells["rank"] = ranks(cells, value.mask(tied, 1.0), least.mask(tied, 1.0))
        cells["best"] = is_first(cells) & ~tied
        # A factor means nothing for an objective, which may be shifted, or for a score near 1.
        if metric.name == "objective":
            value = cells.gap.clip(lower=get_metric("gap").floor)
        size = value
        if metric.sign < 0:  # a score up to 1 falls short of that; a larger one has no such end
            is_share = ~(value < -1).groupby(cells.contest).transform("any")
            size = (1 + value).where(is_share, (-1 / value).where(value < 0))
        cells["not_worse"] = not_worse(cells, size, partial(_passes_test, cells, runs, metric))
        return cells

    def _problems_with(self, metric: Metric) -> pd.Series:
        """Those on which some run has the score or the target's measure, or may make such calls."""
        runs = self.runs
        if metric.is_cost and self.goal not in ("gap", "objective"):
            runs = runs[runs[self.goal].notna().groupby(runs.problem).transform("any")]
        if metric.is_score:
            return runs.problem[runs[metric.column].notna()]
        if metric.is_count and (made := runs[metric.column] > 0).any():
            blank = runs[runs[metric.column].isna().groupby(runs.problem).transform("all")]
            declared = [metric.column in kinds for kinds in blank.kinds]
            return pd.concat([runs.problem[made], blank.problem.loc[declared]])
        return runs.problem


def _by_fold(runs: pd.DataFrame, draws: pd.Series) -> pd.DataFrame:
    """A row for each cell and draw, with the median loss of its runs."""
    folds = runs.assign(seed=draws).groupby(["cell", "seed"])
    losses = median_intervals(runs.loss, folds.ngroup().to_numpy())["median"]
    return folds.size().reset_index().assign(loss=losses)


def _passes_test(
    cells: pd.DataFrame, runs: pd.DataFrame, metric: Metric, tested: pd.Series
) -> pd.Series:
    """Of the `tested` cells, those that a paired test fails to show behind their contest's best."""
    best = cells.loc[cells.best, ["contest", "median"]]
    leaders = best.sort_values("median", kind="stable").drop_duplicates("contest")
    runs = runs[["cell", "seed", "loss"]].assign(contest=cells.contest.to_numpy()[runs.cell])
    pairs = runs[tested.to_numpy()[runs.cell]].merge(
        runs[runs.cell.isin(leaders.index)], on=["contest", "seed"], suffixes=("", "_top")
    )
    passes = is_not_worse(pairs.loss, pairs.loss_top, pairs.cell, metric.floor)
    return passes.reindex(cells.index, fill_value=False)
