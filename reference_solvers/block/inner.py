"""Inner solvers. Each lowers f(U) + rho |U - U_old|^2 / 2 in one block, near U_old."""

import math

from stepbench.core.backend import Backend
from stepbench.core.points import Array
from stepbench.kernels.projections import project_box_ball
from stepbench.protocols.blocks import Block, QuadraticBlock
from stepbench.reference_solvers.block.step import projected_step


def gradient_steps(
    backend: Backend, block: Block, old: Array, rho: float, radius: float, steps: int
) -> Array:
    """Steps of 1 / (L + rho), each projected onto the block's box and the ball around `old`."""
    value, L = old, block.lipschitz + rho
    if not rho and radius == math.inf:
        for _ in range(steps):
            value = projected_step(block, value, 1.0, L)
        return value
    step_size = 1 / L
    for _ in range(steps):
        gradient = block.gradient(value)
        moved = value - step_size * (gradient + rho * (value - old) if rho else gradient)
        if radius == math.inf:
            value = block.project(moved)
        else:
            value = project_box_ball(backend.xp, moved, old, radius, *block.bounds)
    return value


def damped_sweeps(
    backend: Backend, block: QuadraticBlock, old: Array, rho: float, radius: float, steps: int
) -> Array:
    """Passes over the columns with step 1 / (G_jj + rho + 1), as in Lyu and Li's code.

    Each column's move is capped at `radius` and then clipped, so the block can leave the ball.
    """
    xp, rank = backend.xp, block.gram.shape[0]
    rows = backend.contiguous_copy(block.orient(old).T)
    gram = block.gram + rho * xp.eye(rank, dtype=rows.dtype, device=rows.device)
    damping = xp.linalg.diagonal(gram)[:, None] + 1
    gram, cross = gram / damping, (block.cross.T + rho * rows) / damping
    for j in list(range(rank)) * steps:
        move = cross[j, :] - gram[j, :] @ rows
        if radius < math.inf:
            move *= radius / xp.maximum(xp.sqrt(move @ move), radius)
        rows[j, :] = xp.maximum(rows[j, :] + move, 0.0)
    return block.orient(rows.T)
