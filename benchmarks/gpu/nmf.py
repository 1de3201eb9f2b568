"""An iteration of `adaptive-bcd` and `hals`, against PyTorch and against the two big products."""

from itertools import islice
from typing import Any

import numpy as np

import stepbench as sb
from benchmarks.gpu import in_torch
from benchmarks.scripts.timing import best_seconds, seconds_per_iteration, show
from stepbench.catalog.trials import prepare
from stepbench.kernels.matrices import Multiplier
from stepbench.measure.referee import host_point
from stepbench.measure.stepping import Trial

_SIZES = [(784, 500, 10), (784, 60_000, 32), (20_000, 20_000, 64)]
_ITERATIONS = 20


def _product_seconds(trial: Trial) -> float:
    problem: Any = trial.problem
    data, (W, H) = Multiplier(trial.backend.asarray(problem.data)), trial.begin().point

    def products() -> None:
        for _ in range(_ITERATIONS):
            data.times(H.T), data.transposed_times(W)

    return best_seconds(products, trial.backend.synchronize) / _ITERATIONS


def _row(problem: Any, solver: str, backend: str) -> list[Any]:
    trial = prepare(problem, solver, backend=backend)
    method = getattr(in_torch, solver.replace("-", "_"))
    points = method(*in_torch.tensors(backend, problem.data, *trial.start))
    ours = host_point(trial.after(_ITERATIONS).point, trial.start, trial.backend)[1]
    theirs = next(islice(points, _ITERATIONS - 1, None))[1].cpu().numpy()
    if not np.linalg.norm(ours - theirs) <= 1e-8 * np.linalg.norm(theirs):
        raise RuntimeError(f"the two versions of {solver} take different steps")
    peer = in_torch.seconds_per_step(points, _ITERATIONS, backend)
    own = seconds_per_iteration(trial, _ITERATIONS)
    return [solver, own * 1e6, peer * 1e6, peer / own, own / _product_seconds(trial)]


def main(backend: str, small: bool) -> None:
    rows = []
    for samples, features, rank in [(60, 40, 4)] if small else _SIZES:
        data = np.random.default_rng(0).random((samples, features))
        problem, size = sb.problem("nmf", data=data, rank=rank), f"{samples} x {features}"
        rows += [[size, rank, *_row(problem, name, backend)] for name in ("adaptive-bcd", "hals")]
    show(
        f"NMF on {backend}. Targets: twice PyTorch's speed on the first two sizes, "
        "and at most 1.25 times the products on the third.",
        ["size", "rank", "solver", "ours µs", "PyTorch µs", "PyTorch / ours", "ours / products"],
        rows,
    )
