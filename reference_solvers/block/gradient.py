from typing import Literal

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array, Blocks
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.blocks import Block, Blockwise
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import cycle
from stepbench.reference_solvers.block.step import proximal_step
from stepbench.reference_solvers.first_order.steps import STEP_RANGE


@declare(needs=["block", "prox"], epoch=1, in_place=False, tune={"step": STEP_RANGE})
def block_pgd(
    problem: Blockwise,
    x: Blocks,
    rng: Generator,
    *,
    step: Positive | None = None,
    constants: Literal["practical", "theory"] = "practical",
) -> Points:
    """Block projected or proximal gradient descent, with one constant step for all blocks.

    For each block U in turn, U <- Prox(U - step * gradient, step).

    Parameters
    ----------
    step : float, optional
        The step size.
    constants : {"practical", "theory"}
        The step, if none is given. `theory` is 1/L, with L = `problem.lipschitz(start)`.
        `practical` is 2/L, or m/L on a factorization into m factors, but no longer than any
        block's own first step.

    References
    ----------
    Beck and Tetruashvili, "On the Convergence of Block Coordinate Descent Type Methods", SIAM J.
    Optim. 23(4), 2013.
    """
    step_size = step or (1 / problem.lipschitz(x) if constants == "theory" else _step(problem, x))
    one = problem.backend.asarray(np.ones(()))

    def update(block: Block, value: Array) -> Array:
        return proximal_step(block, value, step_size, one)

    yield from cycle(problem, x, update)


def _step(problem: Blockwise, x: Blocks) -> float:
    """The joint L adds up the blocks'. Theirs alone will not do, since they grow with the fit."""
    L, shares = problem.lipschitz(x), len(x) if problem.offers("nonnegative_data") else 2
    largest = max(float(problem.block(x, index).lipschitz) for index in range(len(x)))
    return 1 / min(max(largest, L / shares), L)


@declare(needs=["block", "prox"], epoch=1, in_place=False, tune={"scale": Range(0.7, 2.6)})
def adaptive_bcd(problem: Blockwise, x: Blocks, rng: Generator, *, scale: Positive = 1.0) -> Points:
    """Block coordinate descent with a step of 1/L, for each block's own current L.

    For each block U in turn, U <- Prox(U - a * gradient, a) with a = scale / L. No epsilon is added
    to L, so the data's units do not matter.

    Parameters
    ----------
    scale : float
        Multiplies the step. Up to 2, no step raises the objective.

    References
    ----------
    Lee, Lyu and Yao, "Supervised Matrix Factorization: Local Landscape Analysis and Applications",
    ICML 2024.
    """

    def update(block: Block, value: Array) -> Array:
        return proximal_step(block, value, scale, block.lipschitz)

    yield from cycle(problem, x, update)
