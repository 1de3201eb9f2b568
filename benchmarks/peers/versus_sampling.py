"""`sag` and `miso-mu` against outside solvers of their kind, on ridge logistic regression.

The target is a gap of 1e-6. Cyanure takes part if it is installed, as `make peers` sees to.
"""

from collections.abc import Sequence
from typing import Any

from benchmarks.peers.logistic_inputs import Input, inputs, optimum_of
from benchmarks.peers.logistic_peers import cyanure_miso
from benchmarks.peers.race import Entrant, Heat, race, trial
from benchmarks.peers.report import report
from benchmarks.peers.targets import against_known, contenders, value_at_gap

_GAP = 1e-6
_MOST_PASSES = 4000
# A solver that is this far behind in a first timing is not raced.
_NOISE = 1.25
_SAG = "sag against scikit-learn's SAG and SAGA"
_MISO_SAG = "reshuffled miso-mu against scikit-learn's SAG and SAGA"
_MISO_CYANURE = "reshuffled miso-mu against Cyanure's MISO"
_IID_CYANURE = "i.i.d. miso-mu against Cyanure's MISO"
_TARGETS = {_SAG: 2.5, _MISO_SAG: 8, _MISO_CYANURE: 2, _IID_CYANURE: 1.5}


def _heats(given: Input, seed: int) -> dict[str, Heat]:
    iid, reshuffled = given.problem("iid"), given.problem("reshuffle")
    target = value_at_gap(trial(iid, "sag", seed), _GAP, optimum_of(iid))

    def close(problem: Any, solvers: Sequence[Any]) -> list[Entrant]:
        return contenders(problem, solvers, seed, target, _MOST_PASSES, margin=_NOISE)

    def alone(problem: Any, solver: str) -> Entrant:
        return next(iter(close(problem, [solver])), (trial(problem, solver, seed), None))

    miso = alone(reshuffled, "miso-mu")
    heats = {_SAG: race(alone(iid, "sag"), close(iid, ["sklearn-sag", "sklearn-saga"]))}
    heats[_MISO_SAG] = against_known(miso, heats[_SAG])
    if cyanure := close(iid, cyanure_miso()):
        heats[_IID_CYANURE] = race(alone(iid, "miso-mu"), cyanure)
        heats[_MISO_CYANURE] = against_known(miso, heats[_IID_CYANURE])
    return heats


def main() -> None:
    found = {one.title: [_heats(one, seed) for seed in range(one.seeds)] for one in inputs()}
    for title in next(iter(found.values()))[0]:
        rows = [(name, [heats[title] for heats in seeds]) for name, seeds in found.items()]
        report(f"Logistic regression: {title}", rows, _TARGETS.get(title))
