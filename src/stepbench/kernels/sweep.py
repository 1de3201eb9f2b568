"""The HALS column sweep: one loop body, compiled for the CPU and for the GPU."""

from collections.abc import Callable

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.device import Device
from stepbench.core.points import Array
from stepbench.kernels.padding import STRIP, aligned_empty, in_whole_strips
from stepbench.kernels.threads import PASS, over_items
from stepbench.protocols.blocks import QuadraticBlock


def sweep_columns(backend: Backend, block: QuadraticBlock, value: Array, sweeps: int = 1) -> Array:
    """Minimize exactly over each column of U in turn, `sweeps` times. `value` is not changed."""
    rows, gram, cross = kernel_operands(backend, block, value)
    (rank, size), gram = cross.shape, backend.contiguous(gram)
    if not isinstance(rows, np.ndarray):
        rows = backend.contiguous_copy(rows)
        backend.launch(sweep_kernel, size, rows, gram, backend.contiguous(cross), sweeps)
        return block.orient(rows.T)
    # The CPU reads whole strips, and checks no bounds.
    padded = aligned_empty(2 * rank, in_whole_strips(size), rows.dtype)
    padded[:, size:] = 0

    def stretch(first: int, end: int) -> None:
        padded[:rank, first:end], padded[rank:, first:end] = rows[:, first:end], cross[:, first:end]
        U, M = padded[:rank, first:], padded[rank:, first:]
        backend.launch(sweep_kernel, end - first, U, gram, M, sweeps)

    over_items(stretch, size, sweep_weight(rank, sweeps, rows.itemsize), STRIP)
    return block.orient(padded[:rank, :size].T)


def sweep_weight(rank: int, sweeps: int, itemsize: int) -> int:
    """What a row of a factor costs, for `over_items`."""
    return rank * itemsize * (rank * sweeps + 2 * PASS)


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
