"""Who is best in each contest, who is not shown to be worse, and the ranking over contests.

A contest is a problem on one set of terms. A cell's `loss` is its median with lower as better.
"""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from stepbench.reports.wording import in_order, natural_order

#: Few seeds show little, so no test may excuse a median beyond this factor of the best.
CLOSE = 2.0


def ranks(cells: pd.DataFrame, value: pd.Series, least: pd.Series) -> pd.Series:
    """Places within each contest, for the cells with a finite `value`.

    `least` is what a value may be at the least, given how finely it was measured. Cells that may
    be as low as the first of them are level; then fewer failed and fewer lost runs go first.
    """
    # Two codes of one method differ by rounding, which must not decide a place.
    rivals = cells.assign(value=_rounded(value), least=_rounded(least))[np.isfinite(value)]
    rivals = rivals.sort_values(["contest", "value"])
    levels, leader = [], (-1, math.nan)
    for contest, own, lowest in zip(rivals.contest, rivals.value, rivals.least, strict=True):
        if contest != leader[0] or lowest > leader[1]:
            leader = (contest, own)
        levels.append(leader[1])
    keys = [np.array(levels, float), rivals.failed / rivals.runs, rivals.lost / rivals.runs]
    return rivals.groupby(keys).ngroup().groupby(rivals.contest).rank().reindex(cells.index)


def _rounded(values: pd.Series) -> pd.Series:
    mantissa, exponent = np.frexp(values)
    return np.ldexp(mantissa.round(10), exponent)


def is_first(cells: pd.DataFrame) -> pd.Series:
    return cells["rank"] == cells.groupby("contest")["rank"].transform("min")


def not_worse(cells: pd.DataFrame, size: pd.Series, plausible: pd.Series) -> pd.Series:
    """The cells after the best that are close to it, and that a test found `plausible`.

    `size` is the distance from perfection, in which a factor has a meaning. A cell that fails more
    often than the best is worse. So is any that follows one which is worse.
    """

    def of_best(values: pd.Series) -> pd.Series:
        return values.where(cells.best).groupby(cells.contest).transform("min")

    failing = cells.failed / cells.runs
    close = plausible & (size <= CLOSE * of_best(size)) & (failing <= of_best(failing))
    worse = cells["rank"].where(~close & ~cells.best).groupby(cells.contest).transform("min")
    return close & ~cells.best & (cells["rank"] <= worse.fillna(math.inf))


def best_first(cells: pd.DataFrame) -> pd.DataFrame:
    """Those with a rank; those with a value that has none; the rest by final gap; the skipped."""
    keys = cells.assign(absent=cells.skipped == cells.runs, missed=np.isinf(cells["median"]))
    keys["loss"] = cells.loss.where(cells["rank"].notna())
    order = keys.sort_values(["contest", "rank", "loss", "absent", "missed", "gap"], kind="stable")
    return cells.loc[order.index]


def row_order(cells: pd.DataFrame, places: Mapping[str, int]) -> list[str]:
    """The names of the contests: first those whose problem has a place, then in natural order."""
    own = {
        row: places[it] for row, it in zip(cells.row, cells.problem, strict=True) if it in places
    }
    return in_order(natural_order(cells.row), own)


def ranking(cells: pd.DataFrame) -> pd.DataFrame:
    """Solvers by the share that they solved of the contests that apply, then by mean rank there.

    A solver has no `place` if it solved nothing, or if any of its values is unknown.
    """
    cells = best_first(cells[~cells.void])
    absent = cells.skipped == cells.runs
    cells = cells.assign(
        skipped=absent,
        problems=~(absent | cells.unused | cells.unknown),
        solved=cells["rank"].notna(),
        position=cells.groupby("contest").cumcount(),
        runs=cells.runs - cells.skipped,
    )
    groups = cells.groupby("solver")
    sums = ["problems", "solved", "best", "failed", "runs", "skipped", "unused", "unknown"]
    solvers = groups[sums].sum().join(groups[["rank", "position"]].mean())
    solvers = solvers.loc[natural_order(solvers.index)]
    placed = solvers[(solvers.solved > 0) & (solvers.unknown == 0)]
    keys = [-placed.solved / placed.problems, placed["rank"], placed.failed / placed.runs]
    solvers["place"] = placed.groupby(keys).ngroup().rank(method="min")
    return solvers.sort_values(["place", "position"], kind="stable")
