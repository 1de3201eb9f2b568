import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array, Blocks
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.blocks import Block, Blockwise
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import cycle
from stepbench.reference_solvers.block.step import projected_step
from stepbench.reference_solvers.first_order.steps import STEP_RANGE


@declare(needs=["block"], epoch=1, in_place=False, tune={"step": STEP_RANGE})
def block_pgd(
    problem: Blockwise, x: Blocks, rng: Generator, *, step: Positive | None = None
) -> Points:
    """Block projected gradient descent, with one constant step for all blocks.

    U <- Proj(U - step * gradient). The default step is that of `pgd`.
    """
    size, one = step or 1 / problem.lipschitz(x), problem.backend.asarray(np.ones(()))

    def update(block: Block, value: Array) -> Array:
        return projected_step(block, value, size, one)

    yield from cycle(problem, x, update)


@declare(needs=["block"], epoch=1, in_place=False, tune={"scale": Range(0.7, 2.6)})
def adaptive_bcd(problem: Blockwise, x: Blocks, rng: Generator, *, scale: Positive = 1.0) -> Points:
    """Block coordinate descent with a step of 1/L, for each block's own current L.

    U <- Proj(U - scale * gradient / L). It never raises the objective for `scale` <= 2.
    Lee, Lyu and Yao, "Supervised Matrix Factorization: Local Landscape Analysis and
    Applications", ICML 2024. No epsilon is added to L, so the data's units do not matter.
    """

    def update(block: Block, value: Array) -> Array:
        return projected_step(block, value, scale, block.lipschitz)

    yield from cycle(problem, x, update)
