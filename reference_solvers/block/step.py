"""One projected gradient step in a block."""

from collections.abc import Callable
from typing import Any

from stepbench.core.backend import Backend
from stepbench.core.device import Device
from stepbench.core.points import Array
from stepbench.kernels.sweep import kernel_operands


def projected_step(backend: Backend, block: Any, value: Array, size: float, L: Array) -> Array:
    """Proj(value - size * gradient / L). `L` may lie on the device."""
    if not (hasattr(block, "orient") and block.bounds == (0.0, None)):
        return block.project(value - block.gradient(value) / (L / size))
    # Four passes over a least-squares block, and on a GPU four launches, become one.
    rows, gram, cross = kernel_operands(backend, block, value)
    xp, rows = backend.xp, backend.contiguous(rows)
    moved, cross = backend.contiguous(gram @ rows), backend.contiguous(cross)
    flat = [xp.reshape(array, (-1,)) for array in (moved, rows, cross, L)]
    backend.launch(step_kernel, rows.size, *flat, size)
    return block.orient(xp.reshape(flat[0], rows.shape).T)


def step_kernel(device: Device) -> Callable[..., None]:
    """P <- max(0, U - size (P - M) / L), where P comes as G U."""
    thread = device.thread

    def step(share: int, P: Array, U: Array, M: Array, L: Array, size: float) -> None:
        divisor = L[0] / size
        for i in range(max(thread() * share, 0), min((thread() + 1) * share, len(P))):
            P[i] = max(U[i] - (P[i] - M[i]) / divisor, 0.0)

    return step
