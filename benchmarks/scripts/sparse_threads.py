"""Sparse NMF on two threads against one: `python -m benchmarks.scripts.sparse_threads`."""

import os
from unittest.mock import patch

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

import stepbench as sb
from benchmarks.peers.race import trial
from benchmarks.peers.versus_nmf import word_counts
from benchmarks.scripts.timing import show
from stepbench.measure.stepping import Trial

_ITERATIONS, _ROUNDS = 20, 3
_SOLVERS = ("mu", "hals", "hals-extrapolated", "auto")


def _seconds(entrant: Trial, threads: int) -> float:
    with threadpool_limits(threads), patch.dict(os.environ, OMP_NUM_THREADS=str(threads)):
        return entrant.after(_ITERATIONS).seconds


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    inputs = {
        "1% nonzero": scipy.sparse.random_array((50_000, 10_000), density=0.01, rng=rng),
        "simulated word counts": word_counts(10_000, 5000, 30),
    }
    for name, data in inputs.items():
        problem = sb.problem("nmf", data=data, rank=20)
        rows.append(["{}, {} x {}, rank 20".format(name, *data.shape)])
        for solver in _SOLVERS:
            entrant = trial(problem, solver, 0)
            rounds = [[_seconds(entrant, threads) for threads in (1, 2)] for _ in range(_ROUNDS)]
            one, two = map(min, zip(*rounds, strict=True))
            rows[-1].append(f"{one / two:.2f}")
    title = f"The time of {_ITERATIONS} iterations on one thread, over that on two"
    show(title, ["Input", *(f"`{solver}`" for solver in _SOLVERS)], rows)


if __name__ == "__main__":
    main()
