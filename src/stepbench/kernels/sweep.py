"""The HALS column sweep: one loop body, compiled for the CPU and for the GPU."""

from collections.abc import Callable

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.device import Device
from stepbench.core.points import Array
from stepbench.kernels.padding import in_whole_strips
from stepbench.protocols.blocks import QuadraticBlock


def sweep_columns(backend: Backend, block: QuadraticBlock, value: Array, sweeps: int = 1) -> Array:
    """Minimize exactly over each column of U in turn, `sweeps` times. `value` is not changed."""
    rows, gram, cross = kernel_operands(backend, block, value)
    size = cross.shape[1]
    if isinstance(rows, np.ndarray):  # the CPU reads whole strips, and checks no bounds
        rows, cross = in_whole_strips(rows, cross)
    else:
        rows, cross = backend.contiguous_copy(rows), backend.contiguous(cross)
    backend.launch(sweep_kernel, size, rows, backend.contiguous(gram), cross, sweeps)
    return block.orient(rows[:, :size].T)


def kernel_operands(backend: Backend, block: QuadraticBlock, value: Array) -> list[Array]:
    """U', G and M' in the backend's type. Kernels check nothing, and the block may be a user's."""
    rows, gram, cross = operands = block.orient(value).T, block.gram, block.cross.T
    if cross.shape != rows.shape or gram.shape != (rows.shape[0],) * 2:
        raise ValueError(
            f"`gram` of shape {gram.shape} and `cross` of shape {block.cross.shape} "
            f"do not fit a block of size x rank {rows.T.shape}"
        )
    real = getattr(backend.xp, backend.dtype.type.__name__)
    return [part if part.dtype == real else backend.xp.astype(part, real) for part in operands]


def sweep_kernel(device: Device) -> Callable[..., None]:
    """U[j] <- max(0, U[j] + (M[j] - G[j] U) / G[j, j]), with U and M of rank x size.

    Items (columns of U) do not interact, so a strip of them stays in cache for all its sweeps.
    """
    from stepbench.kernels.strips import strip_operations

    thread = device.thread
    width, load, store = strip_operations(device)

    def sweep(chunk: int, U: Array, G: Array, M: Array, sweeps: int) -> None:
        rank, size = len(G), U.shape[1]
        first = thread() * chunk
        while first < (thread() + 1) * chunk and first < size:
            for _ in range(sweeps):
                for j in range(rank):
                    if G[j, j] > 0:
                        slack = load(M, j, first)
                        for k in range(rank):
                            slack -= load(U, k, first) * G[j, k]
                        store(U, j, first, max(load(U, j, first) + slack * (1 / G[j, j]), 0.0))
            first += width()

    return sweep
