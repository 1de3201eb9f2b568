"""The HALS column sweep: one loop body, compiled for the CPU and for the GPU."""

from collections.abc import Callable

from stepbench.backend import Backend, Device
from stepbench.points import Array
from stepbench.protocols.blocks import QuadraticBlock

_TILE = 128


def sweep_columns(backend: Backend, block: QuadraticBlock, value: Array, sweeps: int = 1) -> Array:
    """Minimize exactly over each column of U in turn, `sweeps` times. `value` is not changed."""
    rows = backend.contiguous_copy(block.orient(value).T)
    gram, cross = backend.contiguous(block.gram), backend.contiguous(block.cross.T)
    slack = backend.xp.empty_like(rows[0, :])
    backend.launch(sweep_kernel, rows.shape[1], rows, gram, cross, slack, sweeps)
    return block.orient(rows.T)


def sweep_kernel(device: Device) -> Callable[..., None]:
    """U[j] <- max(0, U[j] + (M[j] - G[j] U) / G[j, j]), with U and M of rank x size.

    Items (columns of U) do not interact. The innermost loops run along a tile of them, which
    vectorizes on the CPU and stays in cache between sweeps.
    """
    thread = device.thread

    def sweep(share: int, U: Array, G: Array, M: Array, slack: Array, sweeps: int) -> None:
        rank = U.shape[0]
        stop = min((thread() + 1) * share, len(slack))
        for tile in range(thread() * share, stop, _TILE):
            low = max(tile, 0)  # tells the compiler that no index is negative
            width = min(_TILE, stop - low)
            for step in range(sweeps * rank):
                j = step % rank
                if G[j, j] > 0:
                    for t in range(width):
                        slack[low + t] = M[j, low + t]
                    for group in range(rank // 4):  # four at once saves loads and stores
                        k = 4 * group
                        a, b, c, d = G[j, k], G[j, k + 1], G[j, k + 2], G[j, k + 3]
                        for t in range(width):
                            i = low + t
                            slack[i] -= (
                                a * U[k, i] + b * U[k + 1, i] + c * U[k + 2, i] + d * U[k + 3, i]
                            )
                    for rest in range(rank - rank % 4, rank):
                        weight = G[j, rest]
                        for t in range(width):
                            slack[low + t] -= weight * U[rest, low + t]
                    pivot = G[j, j]
                    for t in range(width):
                        U[j, low + t] = max(U[j, low + t] + slack[low + t] / pivot, 0.0)

    return sweep
