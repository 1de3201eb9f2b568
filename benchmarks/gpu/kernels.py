"""The cost of a launch, and the ranks at which our eigenvalue kernel beats the library's."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.scripts.timing import best_seconds, show
from stepbench.core.backend import Backend
from stepbench.core.backend_choice import get_backend
from stepbench.kernels.eigenvalue import eigenvalue_kernel
from stepbench.kernels.step import step_kernel

_CALLS = 200


def _microseconds(call: Callable[[], object], backend: Backend) -> float:
    call()  # compiles
    return best_seconds(lambda: [call() for _ in range(_CALLS)], backend.synchronize) / _CALLS * 1e6


def _eigenvalue_row(factor: np.ndarray, backend: Backend) -> list[float]:
    gram, rank = backend.asarray(factor.T @ factor), factor.shape[1]
    work, result = backend.xp.empty((rank + 2, rank)), backend.xp.empty(1)
    ours = partial(backend.launch_sequential, eigenvalue_kernel, gram, work, backend.tiny, result)
    theirs = partial(backend.xp.linalg.eigvalsh, gram)
    return [_microseconds(call, backend) for call in (ours, theirs)]


def main(name: str, small: bool) -> None:
    backend, rng = get_backend(name), np.random.default_rng(0)
    arrays = [backend.xp.ones(shape) for shape in (1, 1, 1, 1, (1, 1))]
    launch = partial(backend.launch, step_kernel(False), 1, *arrays, 1.0)
    print(f"A launch on {name} takes {_microseconds(launch, backend):.3g} µs. The target is 15.\n")
    rows = [
        [rank, kind, *_eigenvalue_row(rng.uniform(least, 1, (1000, rank)), backend)]
        for rank in ([10] if small else [10, 32, 64, 96])
        for kind, least in [("nonnegative", 0), ("signed", -1)]
    ]
    header = ["rank", "factor", "our kernel µs", "eigvalsh µs"]
    show(f"The largest eigenvalue of a factor's Gram matrix on {name}.", header, rows)
