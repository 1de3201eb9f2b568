"""Minimize f(U) + rho |U - U_old|^2 / 2 in one block, within a radius of U_old, to rounding."""

import math
from typing import Any

from stepbench.core.backend import Backend
from stepbench.core.points import Array, inner, norm
from stepbench.kernels.nnls import solve_nnls
from stepbench.kernels.projections import within_radius
from stepbench.kernels.sweep import kernel_operands
from stepbench.protocols.blocks import Block, QuadraticBlock
from stepbench.reference_solvers.block.cycle import has_quadratic_blocks
from stepbench.reference_solvers.block.inner import prox_near

_MOST_STEPS, _PATIENCE = 20_000, 100


def solve_exactly(problem: Any, block: Any, old: Array, rho: float, radius: float) -> Array:
    """By active sets on a nonnegative least-squares block, else by accelerated gradient steps."""
    if not old.size:
        return old
    if has_quadratic_blocks(problem):
        return _active_sets(problem.backend, block, old, rho, radius)
    return _accelerated_steps(problem, block, old, rho, radius)


def _active_sets(
    backend: Backend, block: QuadraticBlock, old: Array, rho: float, radius: float
) -> Array:
    """The ball's multiplier adds to rho, and is found as the root of the distance's equation."""
    xp, (rows, gram, cross) = backend.xp, kernel_operands(backend, block, old)
    centre, cross = rows.T, cross.T
    identity = xp.eye(gram.shape[0], dtype=gram.dtype, device=gram.device)
    latest = xp.maximum(centre, 0.0)

    def solved(multiplier: float) -> Array:
        nonlocal latest
        weight = rho + multiplier
        latest = solve_nnls(backend, gram + weight * identity, cross + weight * centre, latest)
        return latest

    if radius == math.inf:
        return block.orient(solved(0.0))
    if float(norm(solved(0.0) - centre)) <= radius:
        return block.orient(latest)
    # Of a singular block's many minimizers, the least multiplier picks one near the centre.
    least = backend.epsilon * float(xp.max(gram))
    most = least + float(norm(centre @ gram - cross)) / radius
    return block.orient(within_radius(solved, most, least, centre, radius, backend.epsilon))


def _accelerated_steps(problem: Any, block: Block, old: Array, rho: float, radius: float) -> Array:
    """FISTA with gradient restarts, and a step that follows the curvature along its moves.

    It ends when the gradient mapping is within rounding of zero, or has stopped shrinking.
    """
    backend, bound = problem.backend, float(block.lipschitz) + rho

    def gradient(value: Array) -> Array:
        return block.gradient(value) + rho * (value - old)

    best = value = ahead = old
    slope, L, t = gradient(old), bound, 1.0
    least, found_at = math.inf, 0
    for n in range(_MOST_STEPS):
        new = prox_near(backend, block, ahead - slope / L, 1 / L, old, radius)
        if not math.isfinite(length := float(norm(move := new - ahead))):
            return new
        new_slope = gradient(new)
        if bound > L and float(inner(new_slope - slope, move)) > L * length * length:
            L = min(2 * L, bound)
            continue
        if L * length <= backend.epsilon * (bound * float(norm(new)) + float(norm(slope))):
            return new
        if L * length < least:
            best, least, found_at = new, L * length, n
        elif n > 2 * found_at + _PATIENCE and least < _stalled(backend, bound, best):
            return best
        t = 1.0 if float(inner(move, new - value)) < 0 else t
        t, before = (1 + math.sqrt(1 + 4 * t * t)) / 2, t
        ahead = new + (before - 1) / t * (new - value)
        value, slope, L = new, new_slope if before == 1 else gradient(ahead), 0.9 * L
    problem.remark(text=f"a block was not solved to rounding in {_MOST_STEPS:,} steps")
    return value


def _stalled(backend: Backend, bound: float, value: Array) -> float:
    """The largest gradient mapping that cancellation in a gradient's sums could explain."""
    return math.sqrt(backend.epsilon) * bound * float(norm(value))
