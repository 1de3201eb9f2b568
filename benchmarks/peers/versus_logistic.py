"""Ridge logistic regression against outside solvers, to an objective gap of 1e-6.

Cyanure and Snap ML take part if they are installed: `pip install cyanure snapml`.
"""

from benchmarks.peers.logistic_inputs import Input, inputs
from benchmarks.peers.logistic_peers import MOST_FEATURES_TO_FACTOR, cyanure_miso, other_peers
from benchmarks.peers.logistic_search import Found, contenders, search, with_optimum
from benchmarks.peers.race import Heat, race
from benchmarks.peers.report import report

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


def _race(ours: Found, peers: list[Found]) -> Heat:
    return race(ours.entrant, [peer.entrant for peer in peers])


def _with_our_times(heat: Heat, other: Heat) -> Heat:
    return {threads: times._replace(ours=other[threads].ours) for threads, times in heat.items()}


def _heats(given: Input, seed: int) -> dict[str, Heat]:
    iid, features = with_optimum(given.problem("iid")), given.data.shape[1]
    reshuffled = given.problem("reshuffle").changed(optimum=iid.optimum)
    sag, iid_miso = search(iid, "sag", seed), search(iid, "miso-mu", seed)
    miso = search(reshuffled, "miso-mu", seed)
    sklearn = contenders(iid, ["sklearn-sag", "sklearn-saga"], seed, _NOISE)
    cyanure = contenders(iid, cyanure_miso(), seed, _NOISE)
    peers = contenders(iid, other_peers(features), seed, _NOISE_AND_THREADS, *sklearn, *cyanure)
    ours = ["miso-mu-extrapolated", "newton-cg-rpcholesky"]
    ours += ["newton"] * (features <= MOST_FEATURES_TO_FACTOR)
    best = contenders(reshuffled, ours, seed, _NOISE, miso)[0]
    heats = {_SAG: _race(sag, sklearn)}
    against_all = _race(miso, peers)
    heats[_MISO_SAG] = _with_our_times(heats[_SAG], against_all)
    if cyanure:
        against_cyanure = _race(iid_miso, cyanure)
        heats[_MISO_CYANURE] = _with_our_times(against_cyanure, against_all)
        heats[_IID_CYANURE] = against_cyanure
    heats[_MISO_ALL] = against_all
    heats[_BEST_ALL] = {
        threads: times._replace(peer_setting=f"{times.peer_setting}; {best.entrant[0].solver.name}")
        for threads, times in (against_all if best is miso else _race(best, peers)).items()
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
