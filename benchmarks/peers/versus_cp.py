"""`hals-extrapolated` against TensorLy and tensortools.

The target is within 1% of the objective of TensorLy's HALS at 100 iterations.
"""

from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sklearn.datasets import load_digits, load_sample_image
from tensorly.datasets import load_indian_pines

import stepbench as sb
from benchmarks.peers.race import BEATEN, Heat, fewest_iterations, race, trial
from benchmarks.peers.report import report
from benchmarks.peers.targets import contenders
from stepbench.core.points import Blocks

_PEER_ITERATIONS = 100
_BUDGET = 4096
_SEEDS = 3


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


def _heat(problem: Any, seed: int) -> Heat:
    reference = trial(problem, "tensorly-hals", seed).after(_PEER_ITERATIONS)
    target = 1.01 * problem.objective(reference.point)
    settings: list[object] = ["tensorly-hals", "tensorly-mu"]
    if find_spec("tensortools"):
        settings.insert(0, sb.black_box(fit_tensortools, label="tensortools"))
    peers = contenders(problem, settings, seed, target, _BUDGET, BEATEN * reference.seconds)
    ours = trial(problem, "hals-extrapolated", seed)
    return race((ours, fewest_iterations(ours, target, 4 * _PEER_ITERATIONS)), peers)


def main() -> None:
    peers = "TensorLy" + " and tensortools" * bool(find_spec("tensortools"))
    rows = (
        (
            f"{name}, {' x '.join(map(str, problem.data.shape))}, rank {problem.rank}",
            [_heat(problem, seed) for seed in range(_SEEDS)],
        )
        for name, problem in _inputs()
    )
    report(f"CP: hals-extrapolated against {peers}", rows, target=5)
