"""Ridge logistic regression against outside solvers, to an objective gap of 1e-6.

Cyanure and Snap ML take part if they are installed: `pip install cyanure snapml`.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize

from benchmarks.peers.logistic_inputs import Input, inputs
from benchmarks.peers.logistic_peers import MOST_FEATURES_TO_FACTOR, cyanure_miso, other_peers
from benchmarks.peers.race import Entrant, Heat, race, trial
from benchmarks.peers.report import report
from stepbench.stepping import Trial

_GAP = 1e-6
_MOST_PASSES = 4096
# A solver that takes this many times as long as its fastest rival stays behind with more threads.
_OUT_OF_THE_RACE = 2.0
_SAG = "sag against scikit-learn's SAG and SAGA"
_MISO_SAG = "reshuffled miso-mu against scikit-learn's SAG and SAGA"
_MISO_CYANURE = "reshuffled miso-mu against Cyanure's MISO"
_IID_CYANURE = "i.i.d. miso-mu against Cyanure's MISO"
_MISO_ALL = "reshuffled miso-mu against the fastest of all peers"
_BEST_ALL = "the fastest of miso-mu and our Newton methods against the fastest of all peers"
_TARGETS = {_SAG: 2.5, _MISO_SAG: 8, _MISO_CYANURE: 2, _IID_CYANURE: 1.5, _BEST_ALL: 2}


class Found(NamedTuple):
    """An entrant, and a first timing of it."""

    seconds: float
    entrant: Entrant


def _target(problem: Any) -> float:
    start = np.zeros(problem.data.shape[1])
    best = scipy.optimize.minimize(
        problem.objective, start, jac=problem.gradient, hessp=problem.hessian_product,
        method="trust-ncg", options={"gtol": 1e-9},
    ).fun  # fmt: skip
    return best + _GAP * (problem.objective(start) - best)


def _search(entrant: Trial, target: float, unit: int, patience: float) -> Found:
    """The fewest passes to the target, by doubling and bisection. A slow miss ends the search."""
    problem: Any = entrant.problem
    missed, reached, seconds = 0, math.inf, math.inf
    while reached - missed > 1 and missed < _MOST_PASSES:
        passes = int((missed + reached) // 2) if reached < math.inf else 2 * missed or 1
        replay = entrant.begin()
        replay.advance(passes * unit)
        if problem.objective(replay.point) <= target:
            reached, seconds = passes, replay.seconds
        elif replay.seconds > patience:
            return Found(math.inf, (entrant, None))
        else:
            missed = passes
    return Found(seconds, (entrant, int(reached) * unit if reached < math.inf else None))


def _contenders(
    problem: Any, solvers: Iterable[object], seed: int, target: float, *rivals: Found
) -> list[Found]:
    """Those of the solvers and their rivals that may be the fastest, in the order of their times."""
    found = list(rivals)
    for solver in solvers:
        entrant = trial(problem, solver, seed)
        patience = _OUT_OF_THE_RACE * min((other.seconds for other in found), default=math.inf)
        found.append(_search(entrant, target, entrant.least_iterations, patience))
    found.sort(key=lambda entry: entry.seconds)
    return [entry for entry in found if entry.seconds <= _OUT_OF_THE_RACE * found[0].seconds]


def _race(ours: Found, peers: list[Found]) -> Heat:
    return race(ours.entrant, [peer.entrant for peer in peers])


def _with_our_times(heat: Heat, other: Heat) -> Heat:
    return {threads: times._replace(ours=other[threads].ours) for threads, times in heat.items()}


def _heats(given: Input, seed: int) -> dict[str, Heat]:
    iid, reshuffled = given.problem("iid"), given.problem("reshuffle")
    target, (samples, features) = _target(iid), given.data.shape
    sag, miso, iid_miso = (
        _search(trial(problem, solver, seed), target, samples, math.inf)
        for problem, solver in [(iid, "sag"), (reshuffled, "miso-mu"), (iid, "miso-mu")]
    )
    sklearn = _contenders(iid, ["sklearn-sag", "sklearn-saga"], seed, target)
    cyanure = _contenders(iid, cyanure_miso(), seed, target)
    peers = _contenders(iid, other_peers(features), seed, target, *sklearn, *cyanure)
    newtons = ["newton-cg-rpcholesky", *["newton"] * (features <= MOST_FEATURES_TO_FACTOR)]
    best = _contenders(iid, newtons, seed, target, miso)[0]
    heats = {_SAG: _race(sag, sklearn)}
    against_all = _race(miso, peers)
    heats[_MISO_SAG] = _with_our_times(heats[_SAG], against_all)
    if cyanure:
        against_cyanure = _race(iid_miso, cyanure)
        heats[_MISO_CYANURE] = _with_our_times(against_cyanure, against_all)
        heats[_IID_CYANURE] = against_cyanure
    heats[_MISO_ALL] = against_all
    heats[_BEST_ALL] = against_all if best is miso else _race(best, peers)
    return heats


def main() -> None:
    found = {}
    for given in inputs():
        name = "{}, {} x {}, ridge {:g}/n".format(given.name, *given.data.shape, given.strength)
        found[name] = [_heats(given, seed) for seed in range(given.seeds)]
    for title in next(iter(found.values()))[0]:
        rows = [(name, [heats[title] for heats in seeds]) for name, seeds in found.items()]
        report(f"Logistic regression: {title}", rows, _TARGETS.get(title))
