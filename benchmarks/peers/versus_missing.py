"""Missing entries, against TensorLy: to within 1% of its objective at 200 iterations.

With nonnegative factors, only its multiplicative updates take a mask.
"""

from collections.abc import Iterator
from typing import Any

from sklearn.datasets import load_digits

import stepbench as sb
from benchmarks.peers.inputs import described, photograph
from benchmarks.peers.race import Heat, trial
from benchmarks.peers.report import report
from benchmarks.peers.targets import contenders, near_its_end, race_ours
from stepbench.problems.real import datasets

_PEER_ITERATIONS = 200


def _inputs() -> Iterator[tuple[str, dict[str, Any], int]]:
    """Name, options and number of seeds. No solver's constants were chosen on any of them."""
    tensor, observed = datasets.kinetic()
    # TensorLy's multiplicative updates need its 11 negative entries clipped.
    yield "Kinetic, true gaps", {"data": tensor.clip(0), "mask": observed, "rank": 4}, 1
    pines = datasets.indian_pines()[::4, ::4, ::2]
    yield "Indian Pines, 30% missing", {"data": pines, "holdout": 0.3, "rank": 10}, 1
    digits = load_digits().images
    yield "8 x 8 digits, 10% missing", {"data": digits, "holdout": 0.1, "rank": 12}, 1
    planted: Any = sb.problem("cp-synthetic[shape=(60,50,40),rank=6,data_seed=1]")
    yield "synthetic, 80% missing", {"data": planted.data, "holdout": 0.8, "rank": 6}, 3


def _heat(problem: Any, ours: str, settings: list[str], seed: int) -> Heat:
    plain = trial(problem, settings[0], seed)
    target, iterations = near_its_end(plain, _PEER_ITERATIONS)
    peers = [(plain, iterations), *contenders(problem, settings[1:], seed, target, iterations)]
    return race_ours(problem, [ours], seed, target, 2 * _PEER_ITERATIONS, peers)[ours]


def _row(name: str, problem: Any, ours: str, peers: list[str], seeds: int) -> tuple[str, Any]:
    title = described(name, problem.data, problem.rank)
    return title, [_heat(problem, ours, peers, seed) for seed in range(seeds)]


def main() -> None:
    flower = photograph("flower")[::2, ::2]
    matrices = [
        ("photograph, 50% missing", sb.problem("nmf", data=flower, rank=15, holdout=0.5), 3),
        ("leukemia genes, 20% missing", sb.problem("nmf-leukemia[rank=5,holdout=0.2]"), 1),
    ]
    tensors = [(name, sb.problem("cp", **options), seeds) for name, options, seeds in _inputs()]
    rows = (
        _row(name, problem, "hals-extrapolated", ["tensorly-mu"], seeds)
        for name, problem, seeds in matrices + tensors
    )
    report("Missing entries: hals-extrapolated against TensorLy", rows, target=5)
    peers = ["tensorly-als", "tensorly-als[linesearch=true]"]
    rows = (
        _row(name, sb.problem("cp", nonnegative=False, **options), "als-extrapolated", peers, seeds)
        for name, options, seeds in _inputs()
    )
    report("Missing entries, signed: als-extrapolated against TensorLy", rows, target=5)
