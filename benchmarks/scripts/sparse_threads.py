"""Sparse NMF on two threads against one: `python -m benchmarks.scripts.sparse_threads`."""

import numpy as np
import scipy.sparse

import stepbench as sb
from benchmarks.peers.inputs import described, word_counts
from benchmarks.peers.race import by_threads, trial
from benchmarks.scripts.timing import show
from stepbench.measure.stepping import Trial

_ITERATIONS, _ROUNDS = 20, 3
_SOLVERS = ("mu", "hals", "hals-extrapolated", "auto")


def _speed_up(entrant: Trial) -> float:
    def seconds() -> float:
        return entrant.after(_ITERATIONS).seconds

    rounds = [by_threads(seconds, (1, 2)) for _ in range(_ROUNDS)]
    return min(times[1] for times in rounds) / min(times[2] for times in rounds)


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    inputs = {
        "1% nonzero": scipy.sparse.random_array((50_000, 10_000), density=0.01, rng=rng),
        "simulated word counts": word_counts(10_000, 5000, 30),
    }
    for name, data in inputs.items():
        problem = sb.problem("nmf", data=data, rank=20)
        ratios = [f"{_speed_up(trial(problem, solver, 0)):.2f}" for solver in _SOLVERS]
        rows.append([described(name, data, 20), *ratios])
    title = f"The time of {_ITERATIONS} iterations on one thread, over that on two"
    show(title, ["Input", *(f"`{solver}`" for solver in _SOLVERS)], rows)


if __name__ == "__main__":
    main()
