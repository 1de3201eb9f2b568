"""Our solvers on eigenspaces and completion against pymanopt, to a gap of 1e-8.

pymanopt gets the best of its three solvers, five CG rules, two line searches and, for an
eigenspace, both manifolds. It calls the problem's own compiled and cached operations, and has no
preconditioner. There are up to three seeds: none follows one on which the peer took over 40 ms.
Later seeds try the settings that came within 1.5 times of the fastest on the first. A seed draws
the start of an eigenspace, and the observed entries of a completion. For completion, real matrices
are cut to the rank first, so that the optimum is 0.

SciPy's eigensolvers get the matrix itself: `lobpcg` our start, and `eigsh` the sum of its columns,
as `lanczos` does, with the loosest tolerance that reaches the gap.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from sklearn.datasets import load_digits, load_sample_image
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph

import stepbench as sb
from benchmarks.peers.pymanopt_settings import BestOfPymanopt
from benchmarks.peers.race import Entrant, Heat, fewest_iterations, race, trial
from benchmarks.peers.report import report
from benchmarks.peers.specialists import EIGENSOLVERS
from benchmarks.peers.targets import against_known, contenders, value_at_gap
from stepbench.core.points import Array, Blocks
from stepbench.problems.datasets import mnist
from stepbench.problems.manifolds.completion import Completion, completion, observe
from stepbench.problems.manifolds.eigenspace import Eigenspace, eigenspace, eigenspace_synthetic

_GAP = 1e-8
_BUDGET = 1024
_SEEDS = 3
_TOO_SLOW_FOR_MORE_SEEDS = 0.04  # seconds

#: From a problem, a seed and a target, the peers that can win.
Peers: TypeAlias = Callable[[sb.Problem, int, float], list[Entrant]]


def _eigenspaces() -> Iterator[tuple[str, Eigenspace]]:
    yield "simulated, gapped", eigenspace_synthetic(200, 5, "gapped", 1)
    yield "simulated, power", eigenspace_synthetic(300, 10, "power", 1)
    yield "simulated, even", eigenspace_synthetic(500, 5, "even", 1)
    yield "simulated, power", eigenspace_synthetic(1000, 20, "power", 1)
    yield "simulated, gapped", eigenspace_synthetic(2000, 10, "gapped", 1)
    # No solver was tuned to the inputs from here on.
    yield "simulated, even", eigenspace_synthetic(900, 2, "even", 1)
    images, links = mnist()[0], kneighbors_graph(load_digits().data, 15)
    yield "covariance of MNIST", eigenspace(np.cov(images.T), 16)
    yield "covariance of a photograph's rows", eigenspace(np.cov(_photograph()), 8)
    yield "kernel of MNIST", eigenspace(rbf_kernel(images[::2], gamma=0.02), 4)
    yield "neighbours among 8 x 8 digits, sparse", eigenspace(links + links.T, 12)


def _completions() -> Iterator[tuple[str, Callable[[int], Completion]]]:
    yield _simulated(200, 200, 5, observed=0.3, conditioning=2)
    yield _simulated(500, 300, 10, observed=0.2, conditioning=10)
    yield _simulated(1000, 1000, 5, observed=0.05, conditioning=3)
    yield _simulated(3000, 2000, 10, observed=0.05, conditioning=2)
    # No solver was tuned to the inputs from here on.
    yield _simulated(6000, 400, 3, observed=0.08, conditioning=4)
    yield _simulated(600, 900, 24, observed=0.25, conditioning=2)
    yield "photograph", _truncated(_photograph(), 8, observed=0.3)
    yield "MNIST", _truncated(mnist()[0][::5], 6, observed=0.15)


def _photograph() -> Array:
    return load_sample_image("china.jpg").mean(axis=2)


def _simulated(
    rows: int, columns: int, rank: int, observed: float, conditioning: float
) -> tuple[str, Callable[[int], Completion]]:
    name = f"simulated, conditioning {conditioning}"
    return name, lambda seed: completion(rows, columns, rank, observed, conditioning, seed + 1)


def _truncated(matrix: Array, rank: int, observed: float) -> Callable[[int], Completion]:
    """Recover the matrix's best approximation of that rank."""
    U, s, Vt = np.linalg.svd(matrix, full_matrices=False)
    planted = Blocks([U[:, :rank], s[:rank], Vt[:rank].T])
    return lambda seed: observe(planted, round(observed * matrix.size), np.random.default_rng(seed))


def _heats(
    problems: Iterable[sb.Problem], solvers: list[str], peers: Peers
) -> Iterator[dict[str, Heat]]:
    """For each seed, the heat of each of our solvers."""
    for seed, problem in enumerate(problems):
        entrants = [trial(problem, solver, seed) for solver in solvers]
        target = value_at_gap(entrants[0], _GAP)
        first, *others = ((one, fewest_iterations(one, target, _BUDGET)) for one in entrants)
        heat = race(first, peers(problem, seed, target) or [(first[0], None)])
        heats = [heat, *(against_known(entrant, heat) for entrant in others)]
        yield dict(zip(solvers, heats, strict=True))
        if heat[min(heat)].peer > _TOO_SLOW_FOR_MORE_SEEDS:
            return


def _report(
    title: str,
    inputs: Mapping[str, Sequence[sb.Problem]],
    solvers: list[str],
    new_peers: Callable[[], Peers],
    target: float | None = None,
) -> None:
    found = {name: list(_heats(seeds, solvers, new_peers())) for name, seeds in inputs.items()}
    for solver in solvers:
        rows = [(name, [heats[solver] for heats in seeds]) for name, seeds in found.items()]
        report(title.format(solver), rows, target)


def _eigensolvers(problem: sb.Problem, seed: int, target: float) -> list[Entrant]:
    return contenders(problem, EIGENSOLVERS, seed, target, _BUDGET)


def main() -> None:
    inputs = {
        f"{name}, order {problem.data.shape[0]}, rank {problem.rank}": [problem] * _SEEDS
        for name, problem in _eigenspaces()
    }
    _report("Eigenspaces: {} against pymanopt", inputs, ["lanczos", "rgd-bb"], BestOfPymanopt, 3)
    _report("Eigenspaces: {} against SciPy", inputs, ["lanczos"], lambda: _eigensolvers)
    drawn = {}
    for name, make in _completions():
        first = (problems := [make(seed) for seed in range(_SEEDS)])[0]
        shape = "{} x {}".format(*first.data.shape)
        drawn[f"{name}, {shape}, rank {first.rank}, {first.share:.0%} observed"] = problems
    solvers = ["als-relaxed", "rgd-bb"]
    _report("Completion: {} against pymanopt", drawn, solvers, BestOfPymanopt, 3)
