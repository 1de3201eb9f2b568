"""`mu-warm` against scikit-learn, to within 1% of its KL loss at 200 iterations."""

from collections.abc import Iterator
from typing import Any

import scipy.sparse
from sklearn.datasets import load_digits, load_sample_image

import stepbench as sb
from benchmarks.peers.race import Heat, fewest_iterations, race, trial
from benchmarks.peers.report import report
from benchmarks.peers.targets import near_its_end
from benchmarks.peers.versus_nmf import word_counts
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
    yield "photograph of a flower *", load_sample_image("flower.jpg").mean(axis=2), 25, 3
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
    ours = trial(sb.problem("nmf", data=data, rank=rank, loss="kl"), "mu-warm", seed)
    return race((ours, fewest_iterations(ours, target, 2 * _PEER_ITERATIONS)), [(peer, iterations)])


def main() -> None:
    rows = (
        (
            f"{name}, {data.shape[0]} x {data.shape[1]}, rank {rank}",
            [_heat(data, rank, seed) for seed in range(seeds)],
        )
        for name, data, rank, seeds in _inputs()
    )
    report("KL NMF: mu-warm against scikit-learn", rows, target=8)
