"""Ridge logistic regression against outside solvers, to an objective gap of 1e-6.

Cyanure and Snap ML take part if they are installed, as `make peers` sees to.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.optimize

from benchmarks.peers.logistic_inputs import Input, inputs
from benchmarks.peers.logistic_peers import MOST_FEATURES_TO_FACTOR, cyanure_miso, other_peers
from benchmarks.peers.race import Entrant, Heat, race, trial, with_our_times
from benchmarks.peers.report import report
from benchmarks.peers.targets import contenders, seconds_of, value_at_gap

_GAP = 1e-6
_MOST_PASSES = 4000
# A solver that is this far behind in a first timing is not raced. The wider margin is for those
# that gain from threads.
_NOISE, _NOISE_AND_THREADS = 1.25, 2.0
_SAG = "sag against scikit-learn's SAG and SAGA"
_MISO_SAG = "reshuffled miso-mu against scikit-learn's SAG and SAGA"
_MISO_CYANURE = "reshuffled miso-mu against Cyanure's MISO"
_IID_CYANURE = "i.i.d. miso-mu against Cyanure's MISO"
_MISO_ALL = "reshuffled miso-mu against the fastest of all peers"
_BEST_ALL = "our fastest solver against the fastest of all peers"
_TARGETS = {_SAG: 2.5, _MISO_SAG: 8, _MISO_CYANURE: 2, _IID_CYANURE: 1.5, _BEST_ALL: 2}


def _optimum(problem: Any) -> float:
    best = scipy.optimize.minimize(
        problem.objective, np.zeros(problem.data.shape[1]), jac=problem.gradient,
        hessp=problem.hessian_product, method="trust-ncg", options={"gtol": 1e-9},
    )  # fmt: skip
    return float(best.fun)


def _heats(given: Input, seed: int) -> dict[str, Heat]:
    iid, reshuffled, features = (
        given.problem("iid"),
        given.problem("reshuffle"),
        given.data.shape[1],
    )
    target = value_at_gap(trial(iid, "sag", seed), _GAP, _optimum(iid))

    def close(
        problem: Any, solvers: Sequence[Any], rivals: Sequence[Entrant] = (), margin: float = _NOISE
    ) -> list[Entrant]:
        limit = margin * min(map(seconds_of, rivals), default=math.inf)
        found = contenders(problem, solvers, seed, target, _MOST_PASSES, limit, margin)
        return sorted([*found, *rivals], key=seconds_of)

    def alone(problem: Any, solver: str) -> Entrant:
        return next(iter(close(problem, [solver])), (trial(problem, solver, seed), None))

    sag, iid_miso, miso = alone(iid, "sag"), alone(iid, "miso-mu"), alone(reshuffled, "miso-mu")
    sklearn, cyanure = close(iid, ["sklearn-sag", "sklearn-saga"]), close(iid, cyanure_miso())
    peers = close(iid, other_peers(features), sklearn + cyanure, _NOISE_AND_THREADS)
    ours = ["miso-mu-extrapolated", "newton-cg-rpcholesky"]
    ours += ["newton"] * (features <= MOST_FEATURES_TO_FACTOR)
    best = close(reshuffled, ours, [miso])[0]
    heats = {_SAG: race(sag, sklearn)}
    against_all = race(miso, peers)
    heats[_MISO_SAG] = with_our_times(heats[_SAG], against_all)
    if cyanure:
        against_cyanure = race(iid_miso, cyanure)
        heats[_MISO_CYANURE] = with_our_times(against_cyanure, against_all)
        heats[_IID_CYANURE] = against_cyanure
    heats[_MISO_ALL] = against_all
    heats[_BEST_ALL] = {
        threads: times._replace(peer_setting=f"{times.peer_setting}; {best[0].solver.name}")
        for threads, times in (against_all if best is miso else race(best, peers)).items()
    }
    return heats


def main() -> None:
    found = {}
    for given in inputs():
        name = "{}, {} x {}, ridge {:g}/n".format(given.name, *given.data.shape, given.strength)
        found[name] = [_heats(given, seed) for seed in range(given.seeds)]
    for title in next(iter(found.values()))[0]:
        rows = [(name, [heats[title] for heats in seeds]) for name, seeds in found.items()]
        report(f"Logistic regression: {title}", rows, _TARGETS.get(title))
