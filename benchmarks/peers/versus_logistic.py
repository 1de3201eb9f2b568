"""`auto` against outside solvers of ridge logistic regression, to an objective gap of 1e-6.

Cyanure and Snap ML take part if they are installed, as `make peers` sees to.
"""

from benchmarks.peers.logistic_inputs import Input, inputs, optimum_of
from benchmarks.peers.logistic_peers import logistic_peers
from benchmarks.peers.race import Heat, trial
from benchmarks.peers.report import report_auto
from benchmarks.peers.targets import contenders, race_ours, value_at_gap

_GAP = 1e-6
_MOST_PASSES = 4000


def _heats(given: Input) -> list[dict[str, Heat]]:
    problem, settings, heats = given.problem("iid"), logistic_peers(given.data.shape[1]), []
    target = value_at_gap(trial(problem, "auto", 0), _GAP, optimum_of(problem))
    for seed in range(given.seeds):
        peers = contenders(problem, settings, seed, target, _MOST_PASSES)
        heats.append(race_ours(problem, ["auto"], seed, target, _MOST_PASSES, peers))
    return heats


def main() -> None:
    report_auto("Ridge logistic regression", ((one.title, _heats(one)) for one in inputs()), 2.5)
