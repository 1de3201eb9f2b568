"""Many runs of SAG in one batch, against single runs on one CPU core."""

from time import perf_counter
from typing import Any

import numpy as np

import stepbench as sb
from benchmarks.scripts.timing import show
from stepbench.results.provenance import cores

# They draw the visits. With more, they would only wait for the interpreter.
_MOST_THREADS = 8


def main(backend: str, small: bool) -> None:
    """The throughput on the solver's clock, and on the wall with the referee and the results."""
    samples, features, epochs, side = (2000, 32, 10, 8) if small else (30_000, 128, 100, 64)
    problem: Any = sb.problem("logistic-synthetic", samples=samples, features=features)
    iterations = epochs * samples
    single = sb.run(problem, "sag", seeds=3, iterations=iterations).runs
    one_core = single.seconds.min() / iterations
    rows = [["one run on one CPU core", one_core * 1e9, 1.0, ""]]
    for seeds, steps in [(side, side), (side * side, 1)]:
        sizes = np.geomspace(1, 0.01, steps) / problem.component_lipschitz
        solvers = [sb.solver("sag", step=float(size)) for size in sizes]
        began = perf_counter()
        runs = sb.run(
            problem,
            solvers,
            seeds=seeds,
            iterations=iterations,
            batch=True,
            backend=backend,
            threads=1 if backend == "numpy" else min(cores(), _MOST_THREADS),
        ).runs
        wall = perf_counter() - began
        if len(failed := runs[runs.status != "budget"]):
            raise RuntimeError(f"{len(failed)} runs failed: {failed.message.iloc[0]}")
        # All runs of a batch hold its time.
        each, whole = (
            t / runs.iterations.sum() for t in (runs.shared_seconds.unique().sum(), wall)
        )
        name = f"{seeds} seeds x {steps} step sizes on {backend}"
        rows.append([name, each * 1e9, one_core / each, one_core / whole])
    header = ["runs", "ns per step and run", "throughput", "with all overhead"]
    title = f"SAG on simulated data, {samples} x {features}, for {epochs} epochs."
    show(f"{title} The target is a throughput of 100 with all overhead.", header, rows)
