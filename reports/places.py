"""Who is best in each contest, who is not shown to be worse, and the ranking over contests.

A contest is a problem on one set of terms. A cell's `loss` is its median with lower as better.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from stepbench.core.points import Array
from stepbench.reports.wording import in_order, natural_order

#: Few seeds show little, so no test may excuse a median beyond this factor of the best.
CLOSE = 2.0


def ranks(cells: pd.DataFrame, value: pd.Series, least: pd.Series) -> pd.Series:
    """Places within each contest, for the cells with a finite `value`.

    `least` is what a value may be at the least, given how finely it was measured. Cells that may
    be as low as the first of them are level; then fewer failed and fewer lost runs go first.
    """
    # Two codes of one method differ by rounding, which must not decide a place.
    contests, values, leasts = cells.contest.to_numpy(), _rounded(value), _rounded(least)
    rivals = np.lexsort((values, contests))
    rivals = rivals[np.isfinite(values[rivals])]
    levels, leader = np.full(len(cells), np.nan), (-1, math.nan)
    for at in rivals.tolist():
        if contests[at] != leader[0] or leasts[at] > leader[1]:
            leader = (contests[at], values[at])
        levels[at] = leader[1]
    keys = np.array([cells.lost / cells.runs, cells.failed / cells.runs, levels, contests])
    rivals = rivals[np.lexsort(keys[:, rivals])]  # by the last key first
    places = np.diff(keys[:, rivals], prepend=np.nan).any(axis=0).cumsum()
    ranked = pd.Series(places, cells.index[rivals]).groupby(contests[rivals]).rank()
    return ranked.reindex(cells.index)


def _rounded(values: pd.Series) -> Array:
    mantissa, exponent = np.frexp(values.to_numpy(float))
    return np.ldexp(mantissa.round(10), exponent)


def is_first(cells: pd.DataFrame) -> pd.Series:
    return cells["rank"] == _least(cells, cells["rank"], cells["rank"].notna())


def not_worse(
    cells: pd.DataFrame, size: pd.Series, test: Callable[[pd.Series], pd.Series]
) -> pd.Series:
    """The cells after the best that are close to it, and that `test` keeps of those.

    `size` is the distance from perfection, in which a factor has a meaning. A cell that fails more
    often than the best is worse. So is any that follows one which is worse.
    """
    failing, rank, best = cells.failed / cells.runs, cells["rank"], cells.best
    close = (size <= CLOSE * _least(cells, size, best)) & (failing <= _least(cells, failing, best))
    close &= rank.notna() & ~best
    if close.any():
        close = test(close)
    return close & ~(rank > _least(cells, rank, ~close & ~best))


def _least(cells: pd.DataFrame, values: pd.Series, among: pd.Series) -> Array:
    """For each cell, the least of these values in its contest; NaN if there is none."""
    contest = cells.contest.to_numpy()
    least = np.full(contest.max(initial=0) + 1, np.nan)
    np.fmin.at(least, contest, np.where(among, values, np.nan))
    return least[contest]


def best_first(cells: pd.DataFrame) -> pd.DataFrame:
    """Those with a rank; those with a value that has none; the rest by final gap; the skipped."""
    keys = cells.assign(absent=cells.skipped == cells.runs, missed=np.isinf(cells["median"]))
    keys["loss"] = cells.loss.where(cells["rank"].notna())
    order = keys.sort_values(["contest", "rank", "loss", "absent", "missed", "gap"], kind="stable")
    return cells.loc[order.index]


def row_order(cells: pd.DataFrame, places: Mapping[str, int]) -> list[str]:
    """The names of the contests: first those whose problem has a place, then in natural order."""
    problems = dict(zip(cells.row.tolist(), cells.problem.tolist(), strict=True))
    own = {row: places[it] for row, it in problems.items() if it in places}
    return in_order(natural_order(problems), own)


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
