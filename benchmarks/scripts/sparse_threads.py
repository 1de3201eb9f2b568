"""Sparse NMF on two threads against one: `python -m benchmarks.scripts.sparse_threads`."""

import numpy as np
import scipy.sparse
from scipy.stats import gmean

import stepbench as sb
from benchmarks.peers.inputs import described, word_counts, zipf_counts
from benchmarks.peers.race import by_threads, trial
from benchmarks.scripts.timing import show
from stepbench.measure.stepping import Trial
from stepbench.problems.datasets import mnist

_ITERATIONS, _ROUNDS = 20, 5
_SOLVERS = ("mu", "hals", "hals-extrapolated", "auto")


def _speed_up(entrant: Trial) -> float:
    def seconds() -> float:
        return entrant.after(_ITERATIONS).seconds

    rounds = [by_threads(seconds, (1, 2)) for _ in range(_ROUNDS)]
    return min(times[1] for times in rounds) / min(times[2] for times in rounds)


def main() -> None:
    rng, table = np.random.default_rng(0), {}
    inputs = [
        ("1% nonzero", scipy.sparse.random_array((50_000, 10_000), density=0.01, rng=rng), 20),
        ("simulated word counts", word_counts(10_000, 5000, 30), 20),
        # The threads were not tuned to the inputs with a star.
        ("MNIST as CSR *", scipy.sparse.csr_array(mnist()[0]), 40),
        ("simulated texts, many words *", zipf_counts(8000, 40_000, 150, rng), 10),
    ]
    for name, data, rank in inputs:
        problem = sb.problem("nmf", data=data, rank=rank)
        table[described(name, data, rank)] = [_speed_up(trial(problem, s, 0)) for s in _SOLVERS]
    table["Geometric mean"] = gmean(list(table.values()))
    rows = [[name, *(f"{ratio:.2f}" for ratio in ratios)] for name, ratios in table.items()]
    title = f"The time of {_ITERATIONS} iterations on one thread, over that on two"
    show(title, ["Input", *(f"`{solver}`" for solver in _SOLVERS)], rows)


if __name__ == "__main__":
    main()
