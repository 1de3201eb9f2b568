"""A projected gradient step in a nonnegative least-squares block."""

from collections.abc import Callable
from functools import cache

from stepbench.core.backend import Backend
from stepbench.core.device import Device, KernelFactory
from stepbench.core.points import Array, Scalar
from stepbench.kernels.sweep import kernel_operands
from stepbench.protocols.blocks import QuadraticBlock

# Up to so many multiplications, a GPU's threads form G U sooner than the host can launch cuBLAS.
_SMALL_PRODUCT = 2**23


def fused_step(
    backend: Backend, block: QuadraticBlock, value: Array, size: float, L: Scalar
) -> Array:
    """Four passes over the block, and on a GPU four or five launches, as one."""
    rows, gram, cross = kernel_operands(backend, block, value)
    xp, rows = backend.xp, backend.contiguous(rows)
    multiplies = backend.name != "numpy" and rows.size * gram.shape[0] <= _SMALL_PRODUCT
    moved = xp.empty_like(rows) if multiplies else backend.contiguous(gram @ rows)
    flat = [xp.reshape(array, (-1,)) for array in (moved, rows, backend.contiguous(cross), L)]
    backend.launch(step_kernel(multiplies), rows.size, *flat, gram, size)
    return block.orient(xp.reshape(flat[0], rows.shape).T)


@cache
def step_kernel(multiplies: bool) -> KernelFactory:
    """P <- max(0, U - size (G U - M) / L). Unless it `multiplies`, P comes as G U."""

    def factory(device: Device) -> Callable[..., None]:
        thread, real = device.thread, device.real

        def step(chunk: int, P: Array, U: Array, M: Array, L: Array, G: Array, size: float) -> None:
            divisor, width = L[0] / size, len(P) // len(G)
            for i in range(max(thread() * chunk, 0), min((thread() + 1) * chunk, len(P))):
                if multiplies:
                    row, column, product = i // width, i % width, real(0)
                    for k in range(len(G)):
                        product += G[row, k] * U[k * width + column]
                    P[i] = product
                P[i] = max(U[i] - (P[i] - M[i]) / divisor, 0.0)

        return step

    return factory
