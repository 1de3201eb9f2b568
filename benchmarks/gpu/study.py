"""A study's wall time over its solver's clock, start-up included."""

from time import perf_counter

import numpy as np

import stepbench as sb
from benchmarks.scripts.timing import show


def main(backend: str, small: bool) -> None:
    shape, rows = (100, 50) if small else (10_000, 5000), []
    problem = sb.problem("nmf", data=np.random.default_rng(0).random(shape), rank=16)
    for iterations in [10] if small else [100, 3000, 10_000]:
        for settle in (0, None):
            began = perf_counter()
            results = sb.run(
                problem, "hals", seeds=1, iterations=iterations, backend=backend, settle=settle
            )
            wall, own = perf_counter() - began, results.runs.seconds.sum(skipna=False)
            rows.append([f"{iterations:,}", "no" if settle == 0 else "yes", own, wall / own])
    show(
        f"A study of hals at {shape[0]} x {shape[1]} on {backend}. "
        "The target is 3 times the solver's seconds, where those are 1 or more.",
        ["iterations", "settled", "solver's seconds", "wall time over those"],
        rows,
    )
