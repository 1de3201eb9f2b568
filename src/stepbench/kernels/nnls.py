"""Nonnegative least squares by active sets: one loop body, for the CPU and for the GPU."""

import math
from collections.abc import Callable

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.device import Device
from stepbench.core.points import Array

# Each GPU thread factors in a workspace of its own. Together they hold at most so many entries.
_WORKSPACE = 2**24
# The rows of a workspace after the factor's.
_GRADIENT, _ERROR, _STEP, _FREE = range(4)


def solve_nnls(backend: Backend, gram: Array, cross: Array, start: Array) -> Array:
    """Row i minimizes u' G u / 2 - u' cross[i] over u >= 0, to rounding.

    The search begins at `start[i]`, which must be nonnegative. G may be singular: an entry that
    the others make needless then stays where it started.
    """
    (size, rank), xp = start.shape, backend.xp
    room = max(_WORKSPACE // (rank * (rank + 4)), 1)
    threads = 1 if isinstance(start, np.ndarray) else min(size, room)
    work = xp.empty((threads, rank + 4, rank), dtype=start.dtype, device=start.device)
    solved, parts = backend.contiguous_copy(start), map(backend.contiguous, (gram, cross))
    rounding, least_pivot = (rank + 1) * backend.epsilon, math.sqrt(backend.tiny)
    backend.launch(nnls_kernel, threads, solved, *parts, work, rounding, least_pivot)
    return solved


def nnls_kernel(device: Device) -> Callable[..., None]:
    """Lawson and Hanson's method on the normal equations, from a warm start.

    It takes Newton steps in the free entries, and binds one that a step brings to zero. After a
    whole step it frees the entry whose gradient is the most negative, until none is.
    """
    thread, function, real = device.thread, device.function, device.real

    def _magnitude(value: float) -> float:
        return max(value, -value)  # cupyx.jit has no `abs`

    magnitude = function(_magnitude)

    def _steepest(u: Array, G: Array, m: Array, work: Array, rounding: float) -> int:
        """Store the gradient and its rounding error. Returns the entry to free, or -1."""
        rank, chosen, most = len(G), -1, real(0)
        for j in range(rank):
            total, size = -m[j], magnitude(m[j])
            for k in range(rank):
                total += G[j, k] * u[k]
                size += magnitude(G[j, k] * u[k])
            work[rank + _GRADIENT, j] = total
            work[rank + _ERROR, j] = rounding * size
            if u[j] == 0 and total < -rounding * size and total * total > most * G[j, j]:
                chosen, most = j, total * total / G[j, j]
        return chosen

    def _newton(G: Array, work: Array, count: int, rounding: float, least_pivot: float) -> None:
        """The step in the `count` free entries, by G = L D L'. L D is kept above the diagonal."""
        rank = len(G)
        entries, step = work[rank + _FREE], work[rank + _STEP]
        gradient, error = work[rank + _GRADIENT], work[rank + _ERROR]
        for a in range(count):
            j = int(entries[a])
            pivot, pull, doubt = G[j, j], -gradient[j], error[j]
            for b in range(a):
                total = G[j, int(entries[b])]
                for c in range(b):
                    total -= work[c, a] * work[b, c]
                work[b, a] = total
                work[a, b] = total / work[b, b]
                pivot -= total * work[a, b]
                pull -= work[a, b] * step[b]
                doubt += magnitude(work[a, b]) * error[int(entries[b])]
            work[a, a] = max(pivot, rounding * G[j, j] + least_pivot)
            step[a] = pull
            if pivot < work[a, a] and magnitude(pull) <= doubt:  # rounding over rounding
                step[a] = 0
        for back in range(count):
            a = count - 1 - back
            step[a] /= work[a, a]
            for b in range(a + 1, count):
                step[a] -= work[b, a] * step[b]

    steepest, newton = function(_steepest), function(_newton)

    def _solve(
        u: Array, G: Array, m: Array, work: Array, rounding: float, least_pivot: float
    ) -> None:
        rank, blocking = len(G), 0
        entries, step = work[rank + _FREE], work[rank + _STEP]
        for _ in range(20 * rank + 20):  # only rounding could make it cycle
            freed, count = steepest(u, G, m, work, rounding), 0
            if blocking < 0 and freed < 0:
                break
            for j in range(rank):
                if u[j] > 0 or (j == freed and blocking < 0):
                    entries[count] = j
                    count += 1
            newton(G, work, count, rounding, least_pivot)
            share, blocking = real(1), -1
            for a in range(count):
                j = int(entries[a])
                if u[j] + share * step[a] < 0:
                    share, blocking = -u[j] / step[a], j
            if share == 0:  # only rounding made the freed entry look useful
                break
            for a in range(count):
                j = int(entries[a])
                u[j] = max(u[j] + share * step[a], 0.0)
            if blocking >= 0:
                u[blocking] = 0

    solve = function(_solve)

    def nnls(
        chunk: int, U: Array, G: Array, M: Array, work: Array, rounding: float, least_pivot: float
    ) -> None:
        if thread() < len(work):
            for i in range(thread(), len(U), len(work)):
                solve(U[i], G, M[i], work[thread()], rounding, least_pivot)

    return nnls
