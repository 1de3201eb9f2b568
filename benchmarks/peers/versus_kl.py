"""`mu-warm` against scikit-learn, to within 1% of its KL loss at 200 iterations."""

from collections.abc import Iterator
from typing import Any

import scipy.sparse
from sklearn.datasets import load_digits

import stepbench as sb
from benchmarks.peers.inputs import described, photograph, word_counts
from benchmarks.peers.race import Heat, trial
from benchmarks.peers.report import report
from benchmarks.peers.targets import near_its_end, race_ours
from stepbench.problems.datasets import mnist
from stepbench.problems.real import datasets

_PEER_ITERATIONS = 200


def _inputs() -> Iterator[tuple[str, Any, int, int]]:
    """Name, data, rank and number of seeds. No solver was tuned to the inputs with a star."""
    yield "MNIST", mnist()[0], 20, 1
    yield "8 x 8 digits", load_digits().data, 16, 3
    yield "Reuters word counts, sparse *", datasets.reuters()[0], 20, 3
    yield "simulated word counts, few topics *", word_counts(3000, 20_000, 7), 7, 1
    yield "ORL faces *", datasets.faces(), 25, 1
    yield "Indian Pines spectra *", datasets.indian_pines()[::2, ::2].reshape(-1, 200), 8, 1
    yield "photograph of a flower *", photograph("flower"), 25, 3
    yield "leukemia genes *", datasets.leukemia().drop(columns="diagnosis").to_numpy(), 5, 3


def _heat(data: Any, rank: int, seed: int) -> Heat:
    # The peer gets its faster format ready made. We get the data as it came.
    rows = scipy.sparse.csr_array(data)
    formats = {"dense": rows.toarray()} if rows.nnz > 0.02 * rows.shape[0] * rows.shape[1] else {}
    formats |= {"CSR": rows} if rows.nnz < 0.7 * rows.shape[0] * rows.shape[1] else {}
    peers = [
        trial(
            sb.problem("nmf", data=matrix, rank=rank, loss="kl"),
            sb.solver("sklearn-mu", compress=False, label=f"mu, {name}"),
            seed,
        )
        for name, matrix in formats.items()
    ]
    peer = min(peers, key=lambda entrant: entrant.after(4).seconds)
    target, iterations = near_its_end(peer, _PEER_ITERATIONS)
    problem, budget = sb.problem("nmf", data=data, rank=rank, loss="kl"), 2 * _PEER_ITERATIONS
    return race_ours(problem, ["mu-warm"], seed, target, budget, [(peer, iterations)])["mu-warm"]


def main() -> None:
    rows = (
        (described(name, data, rank), [_heat(data, rank, seed) for seed in range(seeds)])
        for name, data, rank, seeds in _inputs()
    )
    report("KL NMF: mu-warm against scikit-learn", rows, target=8)
