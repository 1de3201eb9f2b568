"""Our solvers on eigenspaces and completion against pymanopt, to a gap of 1e-8.

pymanopt gets the best of its three solvers, five CG rules, two line searches and, for an
eigenspace, both manifolds. It calls the problem's own compiled and cached operations, and has no
preconditioner. There are up to three seeds: none follows one on which the peer took over 40 ms.
Later seeds try the settings that came within 1.5 times of the fastest on the first. A seed draws
the start of an eigenspace, and the observed entries of a completion. For completion, real matrices
are cut to the rank first, so that the optimum is 0.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

import stepbench as sb
from benchmarks.peers.inputs import described, photograph
from benchmarks.peers.pymanopt_settings import BestOfPymanopt
from benchmarks.peers.race import THREADS, Heat, trial
from benchmarks.peers.report import report
from benchmarks.peers.targets import race_ours, value_at_gap
from benchmarks.peers.versus_eigenspace import eigenspaces
from stepbench.core.points import Array, Blocks
from stepbench.problems.datasets import mnist
from stepbench.problems.manifolds.completion import Completion, completion, observe

_GAP = 1e-8
_BUDGET = 1024
_SEEDS = 3
_TOO_SLOW_FOR_MORE_SEEDS = 0.04  # seconds


def _completions() -> Iterator[tuple[str, Callable[[int], Completion]]]:
    yield _simulated(200, 200, 5, observed=0.3, conditioning=2)
    yield _simulated(500, 300, 10, observed=0.2, conditioning=10)
    yield _simulated(1000, 1000, 5, observed=0.05, conditioning=3)
    yield _simulated(3000, 2000, 10, observed=0.05, conditioning=2)
    # No solver was tuned to the inputs from here on.
    yield _simulated(6000, 400, 3, observed=0.08, conditioning=4, mark=" *")
    yield _simulated(600, 900, 24, observed=0.25, conditioning=2, mark=" *")
    yield "photograph *", _truncated(photograph("china"), 8, observed=0.3)
    yield "MNIST *", _truncated(mnist()[0][::5], 6, observed=0.15)


def _simulated(
    rows: int, columns: int, rank: int, observed: float, conditioning: float, mark: str = ""
) -> tuple[str, Callable[[int], Completion]]:
    name = f"simulated, conditioning {conditioning}{mark}"
    return name, lambda seed: completion(rows, columns, rank, observed, conditioning, seed + 1)


def _truncated(matrix: Array, rank: int, observed: float) -> Callable[[int], Completion]:
    """Recover the matrix's best approximation of that rank."""
    U, s, Vt = np.linalg.svd(matrix, full_matrices=False)
    planted = Blocks([U[:, :rank], s[:rank], Vt[:rank].T])
    return lambda seed: observe(planted, round(observed * matrix.size), np.random.default_rng(seed))


def _heats(problems: Iterable[sb.Problem], solvers: list[str]) -> Iterator[dict[str, Heat]]:
    """For each seed, the heat of each of our solvers."""
    peers = BestOfPymanopt()
    for seed, problem in enumerate(problems):
        target = value_at_gap(trial(problem, solvers[0], seed), _GAP)
        heats = race_ours(problem, solvers, seed, target, _BUDGET, peers(problem, seed, target))
        yield heats
        if heats[solvers[0]][THREADS[0]].peer > _TOO_SLOW_FOR_MORE_SEEDS:
            return


def _report(title: str, inputs: Mapping[str, Sequence[sb.Problem]], solvers: list[str]) -> None:
    found = {name: list(_heats(seeds, solvers)) for name, seeds in inputs.items()}
    for solver in solvers:
        rows = [(name, [heats[solver] for heats in seeds]) for name, seeds in found.items()]
        report(title.format(solver), rows, target=3)


def main() -> None:
    inputs = {name: [problem] * _SEEDS for name, problem in eigenspaces()}
    _report("Eigenspaces: {} against pymanopt", inputs, ["lanczos", "rgd-bb"])
    drawn = {}
    for name, make in _completions():
        first = (problems := [make(seed) for seed in range(_SEEDS)])[0]
        drawn[f"{described(name, first.data, first.rank)}, {first.share:.0%} observed"] = problems
    solvers = ["als-relaxed", "rgd-bb"]
    _report("Completion: {} against pymanopt", drawn, solvers)
