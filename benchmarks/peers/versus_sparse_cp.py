"""Sparse CP against pyttb: an iteration of `als`, and `mu-warm` to `cp_apr`'s objective.

That is within 0.1% of where its default method is after 10 iterations, each of 10 updates a mode.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import scipy.sparse

import stepbench as sb
from benchmarks.peers.inputs import described, scattered
from benchmarks.peers.race import BEATEN, Heat, Times, by_threads, trial
from benchmarks.peers.report import report
from benchmarks.peers.targets import contenders, race_ours, seconds_of
from stepbench.measure.stepping import Trial
from stepbench.problems.datasets import mnist

_PEER_ITERATIONS, _BUDGET = 10, 400
_APR = ["inner=1", "inner=10", "algorithm=pdnr", "algorithm=pqnr"]


def _counts(options: str) -> Any:
    planted: Any = sb.problem(f"cp-counts[{options},data_seed=1]")
    return planted.data


def _signed_inputs() -> Iterator[tuple[str, Any, int]]:
    yield "scattered", scattered((10_000,) * 3, 10**6), 10
    yield "counts *", _counts("shape=(3000,2000,500),rank=20,events=300000"), 20
    yield "counts *", _counts("shape=(400,300,200,50),rank=8,events=300000"), 8


def _poisson_inputs() -> Iterator[tuple[str, Any, int, int]]:
    yield "counts *", _counts("shape=(500,400,100),rank=10,events=40000,spread=0.2"), 10, 3
    yield "counts *", _counts("shape=(100,80,60,40),rank=6,events=40000,spread=0.5"), 6, 1
    yield "MNIST images *", scipy.sparse.coo_array(mnist()[0][::16].reshape(-1, 28, 28)), 12, 1


def _per_iteration(entrant: Trial, iterations: int, rounds: int) -> float:
    """Less a run of one iteration, so that neither side's set-up counts."""
    short, long = (
        min(entrant.after(n).seconds for _ in range(rounds)) for n in (1, 1 + iterations)
    )
    return (long - short) / iterations


def _als_heat(data: Any, rank: int) -> Heat:
    problem = sb.problem("cp", data=data, rank=rank, nonnegative=False)
    ours, peer = (trial(problem, solver, 0) for solver in ("als", "pyttb-als"))
    return by_threads(
        lambda: Times(_per_iteration(ours, 10, 3), _per_iteration(peer, 2, 1), "cp_als")
    )


def _apr_heat(data: Any, rank: int, seed: int) -> Heat:
    problem: Any = sb.problem("cp", data=data, rank=rank, loss="kl")
    reference = trial(problem, "pyttb-apr", seed).after(_PEER_ITERATIONS)
    target = 1.001 * problem.objective(reference.point)
    peers, limit = [], BEATEN * reference.seconds
    for options in _APR:
        with suppress(AssertionError):  # pqnr can give up: "L-BFGS first iterate is bad"
            setting = sb.solver(f"pyttb-apr[{options}]", stoptol=1e-4, label=options)
            peers += contenders(problem, [setting], seed, target, _BUDGET, limit)
            limit = min([limit, *(BEATEN * seconds_of(peer) for peer in peers[-1:])])
    return race_ours(problem, ["mu-warm"], seed, target, _BUDGET, peers)["mu-warm"]


def _title(name: str, data: Any, rank: int) -> str:
    return f"{described(name, data)}, {data.nnz:,} nonzeros, rank {rank}"


def main() -> None:
    rows = ((_title(*given), [_als_heat(*given[1:])]) for given in _signed_inputs())
    report("Sparse CP: an iteration of als against pyttb", rows, target=50)
    rows = (
        (_title(name, data, rank), [_apr_heat(data, rank, seed) for seed in range(seeds)])
        for name, data, rank, seeds in _poisson_inputs()
    )
    report("Sparse KL CP: mu-warm against pyttb", rows, target=10)
