"""The exponent q in N ~ eps^-q, for each problem and solver.

It comes from the root mean square of stationarity over seeds. A single noisy path dips below
eps early by luck, so first hits of single paths understate the exponent.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stepbench.core.points import Array
from stepbench.core.status import FEASIBLE, SUCCESSES, Status
from stepbench.reports.rates import Why, fit_rates, no_fits
from stepbench.results.runs import Runs

_PAIRINGS_AT_ONCE = 256  # to stay within the processor's cache


def exponents(results: Runs) -> pd.DataFrame:
    """A row per problem and solver, with the fields of `rates`. One failed run leaves no fit."""
    runs, trace = results.runs, on_grid(results.checkpoints)
    runs = runs.loc[runs.status != Status.SKIPPED, ["problem", "solver", "status"]]
    runs["pairing"] = runs.groupby(["problem", "solver"], sort=False).ngroup()
    names = runs.drop_duplicates("pairing")[["problem", "solver"]].reset_index(drop=True)
    sound = runs.pairing[~runs.pairing.isin(runs.pairing[~runs.status.isin(SUCCESSES)])]
    fits, iterations, squares = no_fits(len(names)), trace.iteration.to_numpy(float), squared(trace)
    fits["why"][runs.pairing[~runs.pairing.isin(sound)]] = Why.FAILED
    for pairings, rows in _alike(sound, trace.run.to_numpy(), iterations):
        for at in range(0, len(rows), _PAIRINGS_AT_ONCE):
            some = slice(at, at + _PAIRINGS_AT_ONCE)
            fits[pairings[some]] = fit_rates(iterations[rows[0, 0]], squares[rows[some]])
    return names.join(pd.DataFrame(fits))


def on_grid(trace: pd.DataFrame) -> pd.DataFrame:
    """The checkpoints that all seeds share, each at the same place in its epoch."""
    return trace[trace.on_grid != 0] if "on_grid" in trace else trace


def squared(trace: pd.DataFrame) -> Array:
    """Stationarity squared, and infinite at an infeasible point."""
    with np.errstate(over="ignore"):
        return trace.stationarity.where(trace.infeasibility <= FEASIBLE, np.inf).to_numpy() ** 2


def _alike(pairing: pd.Series, run: Array, iterations: Array) -> Iterator[tuple[Array, Array]]:
    """Pairings with the same schedule, and their rows of the trace: pairings x seeds x checkpoints.

    `pairing` is indexed by run. Only the checkpoints that all seeds of a pairing share count.
    """
    if pairing.empty:
        return
    owner = pairing.reindex(range(run.max() + 1), fill_value=-1).to_numpy()[run]
    rows = np.flatnonzero(owner >= 0)
    rows = rows[np.argsort(owner[rows], kind="stable")]
    owner, seeds = owner[rows], np.bincount(pairing)
    steps, distinct = pd.factorize(iterations[rows])
    stops = pd.factorize(owner * len(distinct) + steps)[0]
    shared = np.bincount(stops)[stops] == seeds[owner]
    rows, sizes = rows[shared], np.bincount(owner[shared])
    starts, groups = np.cumsum(sizes) - sizes, dict[tuple[int, int, bytes], list[int]]()
    for number in np.flatnonzero(sizes).tolist():
        length = sizes[number] // seeds[number]
        schedule = iterations[rows[starts[number] : starts[number] + length - 1]]
        groups.setdefault((seeds[number], length, schedule.tobytes()), []).append(number)
    for (count, length, _), members in groups.items():
        places = starts[members, None] + np.arange(count * length)
        yield np.array(members), rows[places].reshape(-1, count, length)
