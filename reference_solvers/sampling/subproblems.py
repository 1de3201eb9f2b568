"""Minimize a mean surrogate over the constraint set, within a radius of the current point."""

import math
from collections.abc import Callable

from stepbench.core.device import Device
from stepbench.core.points import Array, Blocks, Point, arrays_of, norm
from stepbench.protocols.sampling import DictionarySum, FiniteSum

_HALVINGS = 50
_COLUMN_SWEEPS = 3


def project_within(problem: FiniteSum, x: Point, step: Point, radius: float) -> Point:
    """The nearest point to x + step within the radius. It is Proj(x + t step) for some t <= 1."""
    whole = problem.project(x + step)
    if radius == math.inf or norm(whole - x) <= radius:
        return whole
    inside, outside = 0.0, 1.0
    for _ in range(_HALVINGS):
        t = (inside + outside) / 2
        fits = norm(problem.project(x + t * step) - x) <= radius
        inside, outside = (t, outside) if fits else (inside, t)
    return problem.project(x + inside * step)


def lower_surrogate(
    problem: DictionarySum, x: Point, surrogate: Blocks, rho: float, radius: float
) -> Point:
    """Lower a dictionary's surrogate (A, B) plus rho |y - x|^2 / 2, one factor at a time."""
    backend = problem.backend
    for index, old in enumerate(arrays_of(x)):
        gram, cross = problem.factor_quadratic(x, index, *surrogate)
        rows, cross = backend.contiguous_copy(old.T), backend.contiguous((cross + rho * old).T)
        backend.launch_sequential(_capped_sweep, rows, backend.contiguous(gram), cross, rho)
        step = rows.T - old
        if radius < math.inf:  # the set and the surrogate are convex, so this still descends
            step = step * (radius / backend.xp.maximum(norm(step), radius))
        x = x.replace(index, old + step) if isinstance(x, Blocks) else old + step
    return x


def _capped_sweep(device: Device) -> Callable[..., None]:
    """Minimize over each row of U in turn, keeping it nonnegative with norm at most 1."""
    lane, lanes, total, real = device.lane, device.lanes, device.total, device.real
    zero = real(0)

    def body(U: Array, G: Array, M: Array, given_rho: float) -> None:
        rank, size, rho = len(U), len(U[0]), real(given_rho)
        for step in range(_COLUMN_SWEEPS * rank):
            j = step % rank
            if G[j, j] + rho > 0:
                squares = zero
                for t in range(lane(), size, lanes):
                    slack = M[j, t] - rho * U[j, t]
                    for k in range(rank):
                        slack -= G[j, k] * U[k, t]
                    U[j, t] = max(U[j, t] + slack / (G[j, j] + rho), zero)
                    squares += U[j, t] * U[j, t]
                length = real(max(total(squares), 1.0) ** 0.5)
                for t in range(lane(), size, lanes):
                    U[j, t] /= length

    return body
