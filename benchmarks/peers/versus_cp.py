"""`hals-extrapolated` against TensorLy, to within 1% of its HALS objective at 100 iterations."""

from collections.abc import Iterator

from tensorly.datasets import load_indian_pines

import stepbench as sb
from benchmarks.peers.race import Heat, fewest_iterations, race, trial
from benchmarks.peers.report import report
from stepbench.protocols.problem import Problem
from stepbench.tracking import iterations_to_target, objective_after

_PEER_ITERATIONS = 100
_SEEDS = 3
_SYNTHETIC = [
    "shape=(100,50,30),rank=5",
    "shape=(150,120,100),rank=15,density=0.5,conditioning=5",
    "shape=(40,35,30,25),rank=10",
]


def _inputs() -> Iterator[tuple[str, Problem]]:
    pines = load_indian_pines().tensor
    yield "Indian Pines, 145 x 145 x 200, rank 10", sb.problem("cp", data=pines, rank=10)
    for options in _SYNTHETIC:
        yield options, sb.problem(f"cp-synthetic[{options}]", data_seed=1)


def _heat(problem: Problem, seed: int) -> Heat:
    hals, mu = (trial(problem, f"tensorly-{method}", seed) for method in ("hals", "mu"))
    target = 1.01 * objective_after(hals, _PEER_ITERATIONS)
    needed = iterations_to_target(hals, target, _PEER_ITERATIONS)
    # An iteration of MU costs over half of one of HALS, so with twice as many it has lost.
    peers = [(hals, needed), (mu, fewest_iterations(mu, target, 2 * needed))]
    ours = trial(problem, "hals-extrapolated", seed)
    return race((ours, fewest_iterations(ours, target, 4 * _PEER_ITERATIONS)), peers)


def main() -> None:
    report(
        "CP: hals-extrapolated against TensorLy",
        ((name, [_heat(problem, seed) for seed in range(_SEEDS)]) for name, problem in _inputs()),
    )
