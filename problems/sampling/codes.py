"""Nonnegative codes of samples in a dictionary. The kernel decides by itself when to stop."""

from collections.abc import Callable

from stepbench.core.backend import Backend
from stepbench.core.device import Device
from stepbench.core.points import Array

# A code is swept until a sweep moves it by less than this share, which leaves an error of about
# 1e-14 in the objective.
_SETTLED = 4e-9
_MOST_SWEEPS = 10_000


def best_codes(backend: Backend, gram: Array, cross: Array) -> Array:
    """The H >= 0 that minimizes tr(H G H') / 2 - tr(H'M), with a row per sample."""
    slack = backend.contiguous_copy(cross)
    codes = backend.xp.zeros_like(slack)
    settled = max(_SETTLED, 4 * backend.epsilon) ** 2
    backend.launch(_settle, cross.shape[0], codes, backend.contiguous(gram), slack, settled)
    return codes


def _settle(device: Device) -> Callable[..., None]:
    """Coordinate descent on each sample's code, which keeps `slack` = M - H G."""
    thread, zero, one = device.thread, device.real(0), device.real(1)

    def body(chunk: int, H: Array, G: Array, slack: Array, settled: float) -> None:
        for sample in range(thread() * chunk, min((thread() + 1) * chunk, len(H))):
            code, pull = H[sample], slack[sample]
            for _ in range(_MOST_SWEEPS):
                moved, size = zero, zero
                for j in range(len(G)):
                    if G[j, j] > 0 and max(code[j], pull[j]) > 0:
                        step = max(pull[j] * (one / G[j, j]), -code[j])
                        code[j] += step
                        moved += step * step
                        size += code[j] * code[j]
                        for k in range(len(G)):
                            pull[k] -= step * G[j, k]
                if not moved > settled * size:
                    break

    return body
