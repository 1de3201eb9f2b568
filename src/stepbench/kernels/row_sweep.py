"""The HALS sweep where each row of a factor has a Gram matrix of its own."""

from collections.abc import Callable

from stepbench.core.backend import Backend
from stepbench.core.device import Device
from stepbench.core.points import Array


def sweep_rows(backend: Backend, grams: Array, cross: Array, start: Array, sweeps: int) -> Array:
    """Lower u G_i u' / 2 - u m_i' over u >= 0 for each row i, one entry at a time."""
    size, rank = start.shape
    if grams.shape != (size, rank, rank) or cross.shape != start.shape:  # the kernel checks nothing
        raise ValueError(f"Gram matrices of shape {grams.shape} do not fit {size} x {rank}")
    swept, parts = backend.contiguous_copy(start), map(backend.contiguous, (grams, cross))
    backend.launch(row_sweep_kernel, size, swept, *parts, sweeps)
    return swept


def row_sweep_kernel(device: Device) -> Callable[..., None]:
    thread = device.thread

    def sweep(chunk: int, U: Array, G: Array, M: Array, sweeps: int) -> None:
        rank = U.shape[1]
        for i in range(max(thread() * chunk, 0), min((thread() + 1) * chunk, len(U))):
            for _ in range(sweeps):
                for j in range(rank):
                    if G[i, j, j] > 0:
                        slack = M[i, j]
                        for k in range(rank):
                            slack -= G[i, j, k] * U[i, k]
                        U[i, j] = max(U[i, j] + slack / G[i, j, j], 0.0)

    return sweep
