"""Iteration complexity: N(eps), and the exponent q in N ~ eps^-q.

Both come from the root mean square of stationarity over seeds. A single noisy path dips below
eps early by luck, so first hits of single paths understate the exponent.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stepbench.errors import unknown_name
from stepbench.points import Array
from stepbench.referee import FEASIBLE, SUCCESSES
from stepbench.reports.rates import Rate, fit_rate

if TYPE_CHECKING:
    from stepbench.results import Results

_LEVELS_PER_DECADE = 4
_MOST_DECADES = 12


def exponents(results: Results) -> pd.DataFrame:
    """A row per problem and solver: the fields of `Rate`."""
    rows = [
        (*pair, *fit_rate(iterations, squares)) for pair, iterations, squares in _curves(results)
    ]
    return pd.DataFrame(rows, columns=["problem", "solver", *Rate._fields])


def first_hits(
    results: Results, cost: str = "iteration", eps: Iterable[float] | None = None
) -> pd.DataFrame:
    """The `cost` at which the root mean square first falls to each eps; infinite if it never does.

    Costs are interpolated between checkpoints on log axes. By default, eps takes four levels per
    decade over the range that the problem's solvers cover.
    """
    column = {"iterations": "iteration"}.get(cost, cost)
    if column not in results.traces:
        raise unknown_name("cost", cost, results.traces.select_dtypes("number").columns)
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


def _pairings(results: Results) -> Iterator[tuple[Any, int, list[Array]]]:
    """Each problem and solver, its number of seeds, and the trace rows of each sound one.

    A failed run is censored: it stays among the seeds, with an infinite stationarity.
    """
    runs, rows_of = results.runs, results.traces.groupby("run").indices
    for pair, group in runs[runs.status != "skipped"].groupby(["problem", "solver"], sort=False):
        yield pair, len(group), [rows_of[run] for run in group.index[group.status.isin(SUCCESSES)]]


def _iterations_and_squares(traces: pd.DataFrame) -> tuple[Array, Array]:
    stationarity = traces.stationarity.where(traces.infeasibility <= FEASIBLE, np.inf).to_numpy()
    with np.errstate(over="ignore"):
        return traces.iteration.to_numpy(float), stationarity**2


def _curves(results: Results) -> Iterator[tuple[Any, Array, Array]]:
    """Per pairing: the checkpoints that all seeds share, and each one's squared stationarity."""
    iteration, squared = _iterations_and_squares(results.traces)
    for pair, seeds, sound in _pairings(results):
        rows = np.concatenate([np.array([], int), *sound])
        steps, counts = np.unique(iteration[rows], return_counts=True)
        shared = steps[counts == len(sound)]
        at_shared = rows[np.isin(iteration[rows], shared)].reshape(len(sound), len(shared))
        squares = np.full((seeds, len(shared)), np.inf)
        squares[: len(sound)] = squared[at_shared]
        yield pair, shared, squares


def _curves_to_the_end(results: Results, cost: str) -> Iterator[tuple[Any, Array, Array]]:
    """Per pairing: the root mean square, and the mean cost of the seeds that are still running.

    A seed that has stopped keeps its last value, so that the first to converge ends no curve.
    """
    iteration, squared = _iterations_and_squares(results.traces)
    spent, runs = results.traces[cost].to_numpy(float), results.runs
    in_epochs = set(runs.problem[runs.details.str.contains('"sampler": "(?:reshuffle|cyclic)"')])
    for pair, seeds, sound in _pairings(results):
        if len(sound) < seeds:
            yield pair, np.array([]), np.array([])
            continue
        grid = np.unique(iteration[np.concatenate(sound)])
        if pair[0] in in_epochs and len(grid) > 2:  # the last is at an epoch's end, unlike the rest
            grid = grid[:-1]
        latest = [rows[np.searchsorted(iteration[rows], grid, side="right") - 1] for rows in sound]
        costs = sum(np.interp(grid, iteration[rows], spent[rows], right=0) for rows in sound)
        running = sum(grid <= iteration[rows[-1]] for rows in sound)
        yield pair, np.sqrt(squared[np.array(latest)].mean(axis=0)), costs / running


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
