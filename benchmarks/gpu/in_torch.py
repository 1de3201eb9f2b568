"""The peers on a GPU: the same algorithms in PyTorch, with Gram matrices and fused calls."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch

from benchmarks.scripts.timing import best_seconds
from stepbench.core.points import Array


def tensors(backend: str, *arrays: Array) -> list[Any]:
    """Copies of host arrays on the device that this backend uses."""
    return [torch.tensor(array, device="cuda" if backend == "cupy" else "cpu") for array in arrays]


def seconds_per_step(points: Iterator[Any], steps: int, backend: str) -> float:
    wait = torch.cuda.synchronize if backend == "cupy" else torch.cpu.synchronize
    with torch.inference_mode():
        return best_seconds(lambda: deque(islice(points, steps), maxlen=0), wait) / steps


def adaptive_bcd(X: Any, W: Any, H: Any) -> Iterator[Any]:
    def step(rows: Any, other: Any, data: Any) -> Any:
        gram = other @ other.T
        slope = torch.addmm(other @ data, gram, rows, beta=-1)
        return rows.addcdiv_(slope, torch.linalg.eigvalsh(gram)[-1], value=-1).clamp_(min=0)

    return _alternate(step, X, W, H)


def hals(X: Any, W: Any, H: Any) -> Iterator[Any]:
    def sweep(rows: Any, other: Any, data: Any) -> Any:
        gram = other @ other.T
        pivots = gram.diagonal().clamp(min=1e-300)[:, None]
        # Scaled and without its diagonal, a row's update is two calls.
        cross, gram = (other @ data).div_(pivots), (gram / pivots).fill_diagonal_(0)
        columns = rows.T
        for row, wanted, weights in zip(rows, cross, gram, strict=True):
            torch.clamp(wanted.addmv_(columns, weights, alpha=-1), min=0, out=row)
        return rows

    return _alternate(sweep, X, W, H)


def _alternate(update: Any, X: Any, W: Any, H: Any) -> Iterator[Any]:
    rows = W.T.contiguous()
    while True:
        yield update(rows, H, X.T).T, update(H, rows, X)


def lpgd(
    X: Any, y: Any, W: Any, H: Any, beta: Any, *, xi: float, ridge: float, step: float
) -> Iterator[Any]:
    """For binary SMF-W with no intercept, on the lifted matrix [W H, W beta]."""
    lifted, rank = W @ torch.cat([H, beta], dim=1), len(H)
    while True:
        model, classifier = lifted[:, :-1], lifted[:, -1]
        errors = torch.sigmoid_(X @ classifier).sub_(y)
        classifier.addmv_(X.T, errors, beta=1 - 2 * step * ridge, alpha=-step)
        model.lerp_(X.T, 2 * step * xi)
        U, S, V = torch.svd_lowrank(lifted, q=rank + 5)  # its documentation advises spare vectors
        lifted = (U[:, :rank] * S[:rank]) @ V[:, :rank].T
        yield lifted
