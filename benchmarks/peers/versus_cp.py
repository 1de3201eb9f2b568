"""`auto` against TensorLy and tensortools.

The target is within 1% of the objective of TensorLy's HALS at 100 iterations. TensorLy's `mu` is
slower on every input, and is not raced. Large inputs have one seed.
"""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sklearn.datasets import load_digits, load_sample_image
from tensorly.datasets import load_indian_pines

import stepbench as sb
from benchmarks.peers.inputs import described
from benchmarks.peers.race import Entrant, Heat, trial
from benchmarks.peers.report import report_auto
from benchmarks.peers.targets import contenders, near_its_end, race_ours, seconds_of
from stepbench.core.points import Blocks

_PEER_ITERATIONS = 100
_BUDGET = 4096
_SEEDS, _LARGE = 3, 1_000_000


def _inputs() -> Iterator[tuple[str, Any]]:
    """No solver was tuned to the inputs with a star."""
    yield "Indian Pines", sb.problem("cp", data=load_indian_pines().tensor, rank=10)
    for name, options in [
        ("synthetic", "shape=(100,50,30),rank=5"),
        ("synthetic, sparse factors", "shape=(150,120,100),rank=15,density=0.5,conditioning=5"),
        ("synthetic", "shape=(40,35,30,25),rank=10"),
        ("synthetic *", "shape=(14,12,16,10,11),rank=4"),
        ("synthetic, ill conditioned *", "shape=(3000,40,25),rank=20,conditioning=30"),
    ]:
        yield name, sb.problem(f"cp-synthetic[{options}]", data_seed=1)
    yield "8 x 8 digits *", sb.problem("cp", data=load_digits().images, rank=12)
    yield "photograph *", sb.problem("cp", data=load_sample_image("flower.jpg"), rank=25)


def fit_tensortools(problem: Any, start: Blocks, iterations: int, seed: int) -> Blocks:
    """Its HALS, which runs once more than `max_iter` says."""
    peer = import_module("tensortools")
    limits = {"min_iter": iterations, "max_iter": iterations - 1}
    init = peer.KTensor(list(start))
    return Blocks(
        peer.ncp_hals(problem.data, problem.rank, init=init, verbose=False, **limits).factors
    )


def _heats(problem: Any, seed: int) -> dict[str, Heat]:
    tensorly = trial(problem, "tensorly-hals", seed)
    target, needed = near_its_end(tensorly, _PEER_ITERATIONS)
    peers: list[Entrant] = [(tensorly, needed)]
    if find_spec("tensortools"):
        other, limit = sb.black_box(fit_tensortools, label="tensortools"), seconds_of(peers[0])
        peers += contenders(problem, [other], seed, target, _BUDGET, limit)
    ours = ["auto", "hals-extrapolated"]
    return race_ours(problem, ours, seed, target, 4 * _PEER_ITERATIONS, peers)


def main() -> None:
    rows = (
        (
            described(name, problem.data, problem.rank),
            [_heats(problem, seed) for seed in range(1 if problem.data.size > _LARGE else _SEEDS)],
        )
        for name, problem in _inputs()
    )
    report_auto("Nonnegative CP", rows, target=20)
