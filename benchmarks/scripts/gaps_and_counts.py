"""The memory of a large sparse CP, and how often a holdout finds the planted rank."""

import resource
from typing import Any

import stepbench as sb
from benchmarks.peers.inputs import scattered

_PLANTED, _RANKS, _SEEDS = 5, range(3, 9), 10


def peak_memory() -> None:
    """Of this whole process, so with Python, the libraries, the data and the referee."""
    data = scattered((10_000,) * 3, 10**6)
    for solver, spec in [("als", "cp[nonnegative=false]"), ("hals", "cp"), ("mu", "cp[loss=kl]")]:
        run = sb.solve(sb.problem(spec, data=data, rank=10), solver, iterations=5)
        assert run.status == "budget", run.message
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    print(f"A million nonzeros in 10,000^3, rank 10, with als, hals and mu: {peak:.0f} MiB")


def chosen_rank(family: str, data: Any, seed: int, **options: Any) -> int:
    def error(rank: int) -> float:
        given = {"data": data, "rank": rank, "holdout": 0.3, "holdout_seed": seed, **options}
        run = sb.solve(sb.problem(family, **given), "auto", seed=seed, iterations=100)
        return float(run.rows[-1]["holdout_error"])

    return min(_RANKS, key=error)


def planted_ranks() -> None:
    for family, size, options in [
        ("nmf", "samples=120,features=80", {}),
        ("cp", "shape=(25,20,15)", {}),
        ("cp", "shape=(25,20,15)", {"nonnegative": False}),
    ]:
        spec = f"{family}-synthetic[{size},rank={_PLANTED}]"
        planted: list[Any] = [sb.problem(spec, data_seed=seed) for seed in range(_SEEDS)]
        ranks = [chosen_rank(family, p.data, seed, **options) for seed, p in enumerate(planted)]
        print(f"{spec} {options or ''}: {ranks.count(_PLANTED)} of {_SEEDS} seeds; chose {ranks}")


if __name__ == "__main__":
    peak_memory()
    planted_ranks()
