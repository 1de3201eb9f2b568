"""`auto` against scikit-learn's `cd`, to within 1% of its objective at 200 iterations.

Its `mu` is slower on every input, and is not raced.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.datasets import load_breast_cancer, load_digits
from tensorly.datasets import load_indian_pines

import stepbench as sb
from benchmarks.peers.inputs import described, photograph, word_counts
from benchmarks.peers.race import BEATEN, Heat, fewest_iterations, trial
from benchmarks.peers.report import report_auto
from benchmarks.peers.targets import near_its_end, race_ours
from stepbench.core.points import Array
from stepbench.measure.stepping import Trial
from stepbench.problems.datasets import mnist
from stepbench.problems.factorization.nmf_zoo import nmf_synthetic

_PEER_ITERATIONS = 200


def _inputs() -> Iterator[tuple[str, Array, int, int]]:
    """Name, data, rank and number of seeds. No solver was tuned to the inputs with a star."""
    images = mnist()[0]
    yield "MNIST", images, 20, 3
    yield "8 x 8 digits", load_digits().data, 16, 3
    yield "photograph", photograph("china"), 30, 3
    yield "dense synthetic", nmf_synthetic(3000, 1000, 25, 0.1, 5, data_seed=1).data, 25, 3
    yield "simulated word counts, sparse", word_counts(10_000, 5_000, 30), 30, 3
    shifted = np.vstack(
        [np.roll(images, shift, axis=1) for shift in (0, 1, -1, 2, -2, 28, -28, 29, -29, 56)]
    )
    yield "MNIST in ten shifts", shifted, 20, 1
    yield "breast cancer measurements *", load_breast_cancer().data, 5, 3
    yield "Indian Pines spectra *", load_indian_pines().tensor.reshape(-1, 200), 8, 1
    yield "MNIST, pixels as rows *", images[:2000].T, 60, 1
    yield (
        "wide, ill conditioned *",
        nmf_synthetic(150, 12_000, 6, 0.02, 100, data_seed=2).data,
        6,
        3,
    )
    yield "simulated word counts, few topics *", word_counts(3000, 20_000, 7), 7, 3


def _heats(data: Array, rank: int, seed: int) -> dict[str, Heat]:
    # The peer gets each format ready made. We get the data as it came.
    formats = {"CSR": scipy.sparse.csr_array(data)}
    if not scipy.sparse.issparse(data):
        formats = {"dense": data} | (formats if formats["CSR"].nnz < 0.7 * data.size else {})
    problems = {name: sb.problem("nmf", data=matrix, rank=rank) for name, matrix in formats.items()}

    def in_each_format(method: str, **options: Any) -> list[Trial]:
        solver = partial(sb.solver, "sklearn-cd", compress=False, **options)
        return [trial(one, solver(label=f"{method}, {n}"), seed) for n, one in problems.items()]

    # The iterations are the same in each format, and cost the same with shuffling.
    cyclic, shuffled = in_each_format("cd"), in_each_format("cd, shuffle", shuffle=True)
    target, needed = near_its_end(cyclic[-1], _PEER_ITERATIONS)
    fewer = fewest_iterations(shuffled[-1], target, needed)
    peers = [(one, fewer or needed) for one in (shuffled if fewer else cyclic)]
    if fewer and BEATEN * fewer > needed:
        peers += [(one, needed) for one in cyclic]
    ours = ["auto", "hals-extrapolated"]
    return race_ours(next(iter(problems.values())), ours, seed, target, 2 * _PEER_ITERATIONS, peers)


def main() -> None:
    rows = (
        (described(name, data, rank), [_heats(data, rank, seed) for seed in range(seeds)])
        for name, data, rank, seeds in _inputs()
    )
    report_auto("NMF", rows, target=12)
