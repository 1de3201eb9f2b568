"""The largest eigenvalue of a small Gram matrix, on the device, or of one known by products."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.device import Device
from stepbench.core.points import Array, Scalar

# One warp takes up to order^3. Past this, cuSOLVER gains more on an H200 than its wait costs.
_LARGEST_FOR_ONE_WARP = 64
_MOST_POWERS = 40
_EPSILON = sys.float_info.epsilon
_NEGLIGIBLE = 1e-60
_TOLERANCE = 1e-4


def operator_norm(times: Callable[[Array], Array], size: int, backend: Backend) -> float:
    """The norm of a semidefinite matrix, from its products, by Lanczos; at most 0.01% too large."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    def on_host(vector: Array) -> Array:
        return backend.to_host(times(backend.asarray(vector))).astype(float)

    start = np.random.default_rng(0).standard_normal(size)
    # ARPACK's tolerance is relative only for eigenvalues that are not tiny.
    unit = float(abs(on_host(start)).max() / abs(start).max())
    if size == 1 or not 0 < unit < math.inf:
        return unit * (1 + _TOLERANCE)
    operator = LinearOperator((size, size), lambda vector: on_host(vector) / unit, dtype=float)
    (value,) = eigsh(operator, 1, v0=start, tol=_TOLERANCE, return_eigenvectors=False)
    return float(value) * unit * (1 + _TOLERANCE)


def largest_eigenvalue(gram: Array, backend: Backend) -> Scalar:
    """The spectral norm of a semidefinite matrix. Never zero, so that a step can divide by it."""
    xp, order = backend.xp, gram.shape[0]
    if backend.name == "numpy" or order > _LARGEST_FOR_ONE_WARP:
        # LAPACK raises on overflowed entries; the step overflows anyway, and the run diverges.
        finite = xp.where(xp.isfinite(gram), gram, 0.0)
        return xp.maximum(xp.linalg.eigvalsh(finite)[-1], backend.tiny)
    work = xp.empty((order + 2, order), dtype=xp.float64, device=gram.device)
    result = xp.empty(1, dtype=gram.dtype, device=gram.device)
    backend.launch_sequential(eigenvalue_kernel, gram, work, backend.tiny, result)
    return result[0]


def eigenvalue_kernel(device: Device) -> Callable[..., None]:
    """The top eigenvalue of G / trace(G), times the trace. A is room to work in."""
    lanes, own_lane, total = device.lanes, device.lane, device.total
    by_powers, by_reduction = _by_powers(device), _by_reduction(device)

    def top(G: Array, A: Array, least: float, result: Array) -> None:
        trace = 0.0
        for i in range(own_lane(), len(G), lanes):
            trace += G[i, i]
        trace = max(total(trace), least)
        share = by_powers(G, A, trace)
        if share == 0:
            share = by_reduction(G, A, trace)
        result[0] = max(trace * share, least)

    return top


def _by_powers(device: Device) -> Any:
    """The power iteration, if it can prove its answer, as it mostly can for nonnegative factors.

    With t a Rayleigh quotient, no second eigenvalue exceeds s = sqrt(|G|_F^2 - t^2). If t > s, the
    first is within residual^2 / (t - s) of t, by Temple's inequality. Otherwise the answer is 0.
    """
    lanes, own_lane, total, sync = device.lanes, device.lane, device.total, device.sync

    def by_powers(G: Array, A: Array, trace: float) -> float:
        order, lane, scale, squares = len(G), own_lane(), 1 / trace, 0.0
        for i in range(lane, order, lanes):
            for j in range(order):
                squares += (G[j, i] * scale) * (G[j, i] * scale)
            A[0, i] = G[i, i] * scale
        squares = total(squares)
        for power in range(_MOST_POWERS):  # A's first two rows are a vector and its image
            sync()
            length, value, residual = 0.0, 0.0, 0.0
            for i in range(lane, order, lanes):
                image = 0.0
                for j in range(order):
                    image += G[j, i] * scale * A[0, j]
                A[1, i] = image
                length += A[0, i] * A[0, i]
                value += A[0, i] * image
            length = total(length)
            value = total(value) / max(length, _NEGLIGIBLE)
            gap = value - max(squares - value * value, 0.0) ** 0.5
            is_clear = gap > 0.1 * value
            sync()
            if not (is_clear or (power < 2 and value > _EPSILON)):
                return 0.0
            for i in range(lane, order, lanes):
                error = A[1, i] - value * A[0, i]
                residual += error * error
                A[0, i] = A[1, i] / value
            if total(residual) <= _EPSILON * value * gap * length and is_clear:
                return value
        return 0.0

    return device.function(by_powers)


def _by_reduction(device: Device) -> Any:
    """Householder's reduction to a tridiagonal T, then a search for its top.

    Unlike a power iteration, it needs no gap. A shift s lies above every eigenvalue if all pivots
    of s I - T are positive, and each lane tests one shift.
    """
    lanes, own_lane, total, sync = device.lanes, device.lane, device.total, device.sync
    rounds = math.ceil((np.finfo(float).nmant + 7) / math.log2(lanes + 1))

    def reflect_rest(A: Array, k: int, squares: float) -> None:
        """Turn row k, right of the diagonal, into a mirror's normal v; reflect the rest in it."""
        order = A.shape[1]
        first = k + 1 + own_lane()
        head = A[k, k + 1]
        length = squares**0.5 if head > 0 else -(squares**0.5)
        half = squares + head * length
        sync()
        A[k, k + 1] = head + length
        sync()
        overlap = 0.0
        for i in range(first, order, lanes):
            image = 0.0
            for j in range(k + 1, order):
                image += A[j, i] * A[k, j]
            A[order, i] = image / half
            overlap += A[order, i] * A[k, i]
        overlap = total(overlap) / (2 * half)
        for i in range(first, order, lanes):
            A[order, i] -= overlap * A[k, i]
        sync()
        for i in range(first, order, lanes):
            own, mirrored = A[k, i], A[order, i]
            for j in range(k + 1, order):
                A[j, i] -= A[k, j] * mirrored + A[order, j] * own
        sync()

    reflect = device.function(reflect_rest)

    def by_reduction(G: Array, A: Array, trace: float) -> float:
        order, lane = len(G), own_lane()
        for i in range(lane, order, lanes):
            for j in range(order):
                A[j, i] = G[j, i] / trace
        sync()
        for k in range(order):  # the last row of A gets the squares of T's off-diagonal
            squares = 0.0
            for i in range(k + 1 + lane, order, lanes):
                squares += A[k, i] * A[k, i]
            squares = total(squares)
            A[order + 1, k] = squares
            if squares > _NEGLIGIBLE:
                reflect(A, k, squares)
        sync()
        low, width = 0.0, 1.0
        for _ in range(rounds):
            width /= lanes + 1
            shift = low + (lane + 1) * width
            pivot = shift - A[0, 0]
            for k in range(order - 1):
                if pivot > 0:
                    pivot = shift - A[k + 1, k + 1] - A[order + 1, k] / pivot
            low += width * total(0.0 if pivot > 0 else 1.0)
        return low + width

    return device.function(by_reduction)
