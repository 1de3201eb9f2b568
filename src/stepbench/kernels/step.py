"""A projected gradient step in a nonnegative least-squares block."""

from collections.abc import Callable

from stepbench.core.backend import Backend
from stepbench.core.device import Device
from stepbench.core.points import Array, Scalar
from stepbench.kernels.sweep import kernel_operands
from stepbench.protocols.blocks import QuadraticBlock


def fused_step(
    backend: Backend, block: QuadraticBlock, value: Array, size: float, L: Scalar
) -> Array:
    """Four passes over the block, and on a GPU four launches, as one."""
    rows, gram, cross = kernel_operands(backend, block, value)
    xp, rows = backend.xp, backend.contiguous(rows)
    moved, cross = backend.contiguous(gram @ rows), backend.contiguous(cross)
    flat = [xp.reshape(array, (-1,)) for array in (moved, rows, cross, L)]
    backend.launch(step_kernel, rows.size, *flat, size)
    return block.orient(xp.reshape(flat[0], rows.shape).T)


def step_kernel(device: Device) -> Callable[..., None]:
    """P <- max(0, U - size (P - M) / L), where P comes as G U."""
    thread = device.thread

    def step(chunk: int, P: Array, U: Array, M: Array, L: Array, size: float) -> None:
        divisor = L[0] / size
        for i in range(max(thread() * chunk, 0), min((thread() + 1) * chunk, len(P))):
            P[i] = max(U[i] - (P[i] - M[i]) / divisor, 0.0)

    return step
