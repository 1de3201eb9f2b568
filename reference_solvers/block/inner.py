"""Inner solvers. Each lowers f(U) + rho |U - U_old|^2 / 2 in one block, near U_old."""

import math
from typing import Any

from stepbench.core.backend import Backend
from stepbench.core.points import Array
from stepbench.kernels.projections import project_box_ball, within_radius
from stepbench.protocols.blocks import Block, Blockwise, QuadraticBlock
from stepbench.reference_solvers.block.step import prox, proximal_step

_SWEEPS = 5


def prox_near(
    backend: Backend, block: Any, point: Array, step: float, old: Array, radius: float
) -> Array:
    """The block's proximal map, among the points within `radius` of `old`."""
    if radius == math.inf:
        return prox(block, point, step)
    if block.offers("bounds"):
        return project_box_ball(backend.xp, point, old, radius, *block.bounds)

    def shortened(share: float) -> Array:
        """On any convex set, the ball's multiplier only shortens the move and the step."""
        return prox(block, old + share * (point - old), share * step)

    return within_radius(shortened, 0.0, 1.0, old, radius, backend.epsilon)


def gradient_steps(
    steps: int, problem: Blockwise, block: Block, old: Array, rho: float, radius: float
) -> Array:
    """Proximal steps of 1 / (L + rho), each within the ball around `old`."""
    value, L = old, block.lipschitz + rho
    if not rho and radius == math.inf:
        for _ in range(steps):
            value = proximal_step(block, value, 1.0, L)
        return value
    step_size = 1 / L
    for _ in range(steps):
        gradient = block.gradient(value)
        moved = value - step_size * (gradient + rho * (value - old) if rho else gradient)
        value = prox_near(problem.backend, block, moved, step_size, old, radius)
    return value


def damped_sweeps(
    problem: Blockwise, block: QuadraticBlock, old: Array, rho: float, radius: float
) -> Array:
    """Passes over the columns with step 1 / (G_jj + 1) whatever rho, as in Lyu and Li's code.

    Each column's move is capped at `radius` and then clipped, so the block can leave the ball.
    """
    backend, xp, rank = problem.backend, problem.backend.xp, block.gram.shape[0]
    rows = backend.contiguous_copy(block.orient(old).T)
    gram = block.gram + rho * xp.eye(rank, dtype=rows.dtype, device=rows.device)
    damping = xp.linalg.diagonal(block.gram)[:, None] + 1
    gram, cross = gram / damping, (block.cross.T + rho * rows) / damping
    for j in list(range(rank)) * _SWEEPS:
        move = cross[j, :] - gram[j, :] @ rows
        if radius < math.inf:
            move *= radius / xp.maximum(xp.sqrt(move @ move), radius)
        rows[j, :] = xp.maximum(rows[j, :] + move, 0.0)
    return block.orient(rows.T)
