"""An iteration of `lpgd` and `lpgd-warm`, against a version on `torch.svd_lowrank`."""

from itertools import islice
from time import perf_counter
from typing import Any

import numpy as np

import stepbench as sb
from benchmarks.gpu import in_torch
from benchmarks.scripts.timing import show
from stepbench.catalog.trials import prepare
from stepbench.core.points import Array, Blocks
from stepbench.measure.stepping import Trial
from stepbench.tracking.case import objective_after

_ITERATIONS = 20
_SETTINGS: dict[str, Any] = {"xi": 0.1, "ridge": 0.1}
# 1 / L, for data of spectral norm 1.
_STEP = 1 / (2 * _SETTINGS["ridge"] + 0.25)


def _objective(problem: Any, lifted: Array) -> float:
    U, S, Vt = np.linalg.svd(lifted, full_matrices=False)
    W, right = U[:, : problem.rank] * S[: problem.rank], Vt[: problem.rank]
    return problem.objective(Blocks([W, right[:, :-1], right[:, -1:], np.zeros((0, 1))]))


def _seconds(trial: Trial) -> float:
    """Of the first iterations after set-up. Later projections start nearer their answer."""
    stepper, began = trial.after(2), perf_counter()
    stepper.advance(2 + _ITERATIONS)
    return (perf_counter() - began) / _ITERATIONS


def main(backend: str, small: bool) -> None:
    rows = []
    for samples in [100] if small else [500, 5000]:
        problem: Any = sb.problem(
            "smf-mnist[rank=10,scale=spectral,intercept=false]", samples=samples, **_SETTINGS
        )
        trials = [
            prepare(problem, sb.solver(name, step=_STEP, label=name), backend=backend)
            for name in ("lpgd", "lpgd-warm")
        ]
        arrays = problem.data, 1.0 * problem.labels, *trials[0].start[:3]
        points = in_torch.lpgd(*in_torch.tensors(backend, *arrays), step=_STEP, **_SETTINGS)
        reached = _objective(problem, next(islice(points, _ITERATIONS - 1, None)).cpu().numpy())
        peer = in_torch.seconds_per_step(points, _ITERATIONS, backend)
        rows.append([f"784 x {samples}", "PyTorch", peer * 1e6, 1.0, f"{reached:.8g}"])
        for trial in trials:
            own, value = min(_seconds(trial) for _ in range(5)), objective_after(trial, _ITERATIONS)
            rows.append(["", trial.solver.name, own * 1e6, peer / own, f"{value:.8g}"])
    show(
        f"LPGD at rank 10 on {backend}. The target for lpgd is 1.5 times PyTorch's speed.",
        ["size", "solver", "µs", "PyTorch / this", f"objective after {_ITERATIONS} iterations"],
        rows,
    )
