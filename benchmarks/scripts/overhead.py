"""What stepbench itself costs: `python -m benchmarks.scripts.overhead`."""

import resource
import shutil
import statistics
import subprocess
import sys
from itertools import islice, repeat
from pathlib import Path
from time import perf_counter

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

import stepbench as sb
from stepbench.catalog.trials import prepare


def driver_per_iteration() -> None:
    problem, iterations = sb.problem("nmf-synthetic[samples=20,features=10,rank=2]"), 10**6
    idle = sb.solver(lambda problem, x, rng: repeat(x))
    began = perf_counter()
    sb.solve(problem, idle, iterations=iterations)
    seconds = (perf_counter() - began) / iterations
    print(f"driver, referee included: {seconds * 1e6:.2f} microseconds per iteration")


def reported_against_bare(spec: str, iterations: int) -> None:
    trial = prepare(spec, "hals")
    ratios = []
    for _ in range(9):
        reported = sb.solve(trial.problem, "hals", iterations=iterations).rows[-1]["seconds"]
        points = trial.solver.function(trial.begin().problem, trial.start, None)
        began = perf_counter()
        for _ in islice(points, iterations):
            pass
        ratios.append(reported / (perf_counter() - began))
    step = reported / iterations * 1e6
    print(f"reported / bare time, {step:.0f} microseconds a step: {statistics.median(ratios):.3f}")


def help_start_up() -> None:
    for name in ("stepbench", "benchopt"):
        if program := shutil.which(name, path=Path(sys.executable).parent):
            times = []
            for _ in range(7):
                began = perf_counter()
                subprocess.run([program, "--help"], check=True, capture_output=True)
                times.append(perf_counter() - began)
            print(f"{name} --help: {statistics.median(times):.3f} s")


def large_sparse_memory() -> None:
    rng = np.random.default_rng(0)
    data = scipy.sparse.random_array((100_000, 20_000), density=1e-3, format="csr", rng=rng)
    run = sb.solve(sb.problem("nmf", data=data, rank=20), "hals-extrapolated", iterations=20)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    print(f"100,000 x 20,000 at 0.1%, rank 20: {run.status}, process peak {peak:.0f} MiB")


if __name__ == "__main__":
    with threadpool_limits(1):
        large_sparse_memory()  # first, since the peak never falls
        driver_per_iteration()
        reported_against_bare("nmf-synthetic", 200)
        reported_against_bare("nmf-mnist", 50)
        help_start_up()
