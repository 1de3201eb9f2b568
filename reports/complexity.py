"""N(eps): the cost at which the root mean square of stationarity over seeds falls to eps."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from stepbench.core.errors import unknown_name
from stepbench.core.points import Array
from stepbench.core.status import SUCCESSES, Status
from stepbench.reports.details import problem_details
from stepbench.reports.exponents import on_grid, squared
from stepbench.results.runs import Runs

_LEVELS_PER_DECADE = 4
_MOST_DECADES = 12


def first_hits(
    results: Runs, cost: str = "iteration", eps: Iterable[float] | None = None
) -> pd.DataFrame:
    """The `cost` at which the root mean square first falls to each eps; infinite if it never does.

    A failed run leaves its pairing infinite throughout. Costs are interpolated between checkpoints
    on log axes. By default, eps takes four levels per decade over the range that the problem's
    solvers cover.
    """
    column = {"iterations": "iteration"}.get(cost, cost)
    if column not in results.checkpoints:
        raise unknown_name("cost", cost, results.checkpoints.columns)
    curves = list(_curves_to_the_end(results, column))
    given = None if eps is None else list(eps)
    seen: dict[str, list[Array]] = {}
    for (problem, _), rms, _ in curves:
        seen.setdefault(problem, []).append(rms)
    levels = {
        problem: given or _levels(np.concatenate(all_rms)) for problem, all_rms in seen.items()
    }
    rows = [
        (*pair, level, _first_hit(rms, costs, level, whole=column != "seconds"))
        for pair, rms, costs in curves
        for level in levels[pair[0]]
    ]
    return pd.DataFrame(rows, columns=["problem", "solver", "eps", "cost"])


def _curves_to_the_end(results: Runs, cost: str) -> Iterator[tuple[Any, Array, Array]]:
    """Per pairing: the root mean square, and the mean cost of the seeds that are still running.

    A seed that has stopped keeps its last value, so that the first to converge ends no curve.
    """
    runs, trace = results.runs, on_grid(results.checkpoints)
    iteration, spent = trace.iteration.to_numpy(float), trace[cost].to_numpy(float)
    squares, rows_of = squared(trace), trace.groupby("run").indices
    details = problem_details(runs)
    for pair, group in runs.status[runs.status != Status.SKIPPED].groupby(
        [runs.problem, runs.solver], sort=False
    ):
        if not group.isin(SUCCESSES).all():
            yield pair, np.array([]), np.array([])
            continue
        sound = [rows_of[run] for run in group.index]
        grid = np.unique(iteration[np.concatenate(sound)])
        if details[pair[0]].get("sampler") in ("reshuffle", "cyclic") and len(grid) > 2:
            grid = grid[:-1]  # the last is at an epoch's end, unlike the rest
        latest = [rows[np.searchsorted(iteration[rows], grid, side="right") - 1] for rows in sound]
        costs = sum(np.interp(grid, iteration[rows], spent[rows], right=0) for rows in sound)
        running = sum(grid <= iteration[rows[-1]] for rows in sound)
        yield pair, np.sqrt(squares[np.array(latest)].mean(axis=0)), np.divide(costs, running)


def _levels(rms: Array) -> list[float]:
    usable = np.log10(rms[np.isfinite(rms) & (rms > 0)]) * _LEVELS_PER_DECADE
    if not len(usable):
        return []
    top = math.ceil(usable.max()) - 1
    bottom = max(math.ceil(usable.min()), top - _MOST_DECADES * _LEVELS_PER_DECADE)
    return [10 ** (level / _LEVELS_PER_DECADE) for level in range(top, bottom - 1, -1)]


def _first_hit(rms: Array, costs: Array, eps: float, *, whole: bool) -> float:
    if not len(hits := np.flatnonzero(rms <= eps)):
        return math.inf
    at = hits[0]
    if at == 0 or not (costs[at - 1] > 0 and rms[at] > 0 and np.isfinite(rms[at - 1])):
        return float(costs[at])
    share = math.log(rms[at - 1] / eps) / math.log(rms[at - 1] / rms[at])
    between = costs[at - 1] * (costs[at] / costs[at - 1]) ** share
    return float(math.ceil(between - 1e-9) if whole else between)
