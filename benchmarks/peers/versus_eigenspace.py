"""`auto` against SciPy's eigensolvers, to a gap of 1e-8.

They get the matrix itself: `lobpcg` our start, and `eigsh` the sum of its columns, as `lanczos`
does, with the loosest tolerance that reaches the gap. A seed draws the start.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph

from benchmarks.peers.inputs import photograph
from benchmarks.peers.race import Heat, trial
from benchmarks.peers.report import report_auto
from benchmarks.peers.specialists import EIGENSOLVERS
from benchmarks.peers.targets import contenders, race_ours, value_at_gap
from stepbench.problems.datasets import mnist
from stepbench.problems.manifolds.eigenspace import Eigenspace, eigenspace, eigenspace_synthetic

_GAP = 1e-8
_BUDGET = 1024
_SEEDS = 3


def _inputs() -> Iterator[tuple[str, Eigenspace]]:
    """No solver was tuned to the inputs with a star."""
    yield "simulated, gapped", eigenspace_synthetic(200, 5, "gapped", 1)
    yield "simulated, power", eigenspace_synthetic(300, 10, "power", 1)
    yield "simulated, even", eigenspace_synthetic(500, 5, "even", 1)
    yield "simulated, power", eigenspace_synthetic(1000, 20, "power", 1)
    yield "simulated, gapped", eigenspace_synthetic(2000, 10, "gapped", 1)
    yield "simulated, even *", eigenspace_synthetic(900, 2, "even", 1)
    images, links = mnist()[0], kneighbors_graph(load_digits().data, 15)
    yield "covariance of MNIST *", eigenspace(np.cov(images.T), 16)
    yield "covariance of a photograph's rows *", eigenspace(np.cov(photograph("china")), 8)
    yield "kernel of MNIST *", eigenspace(rbf_kernel(images[::2], gamma=0.02), 4)
    yield "neighbours among 8 x 8 digits, sparse *", eigenspace(links + links.T, 12)


def eigenspaces() -> Iterator[tuple[str, Eigenspace]]:
    for name, problem in _inputs():
        yield f"{name}, order {problem.data.shape[0]}, rank {problem.rank}", problem


def _heats(problem: Eigenspace, seed: int) -> dict[str, Heat]:
    target = value_at_gap(trial(problem, "auto", seed), _GAP)
    peers = contenders(problem, EIGENSOLVERS, seed, target, _BUDGET)
    return race_ours(problem, ["auto", "lanczos"], seed, target, _BUDGET, peers)


def main() -> None:
    rows = ((name, [_heats(one, seed) for seed in range(_SEEDS)]) for name, one in eigenspaces())
    report_auto("Eigenspaces", rows, target=2)
