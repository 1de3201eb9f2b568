import math

from numpy.random import Generator

from stepbench.core.points import Blocks
from stepbench.core.solvers import declare
from stepbench.kernels.sweep import sweep_columns
from stepbench.options import Count
from stepbench.protocols.blocks import Factorization, QuadraticBlock
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import require_factorization
from stepbench.reference_solvers.block.step import prox

# What forming a block costs whatever its size, in multiply-adds.
_FIXED_COST = 1e6


@declare(needs=["block", "prox"], epoch=1, in_place=False)
def hals_extrapolated(
    problem: Factorization, x: Blocks, rng: Generator, *, sweeps: Count | None = None
) -> Points:
    """The fast factorization solver: repeated HALS sweeps, with extrapolation and restarts.

    Each block is swept against the others' extrapolated values, then itself extrapolated: Y <-
    max(0, U + beta (U - U_old)). beta grows while the objective falls, and halves when it rises.

    Parameters
    ----------
    sweeps : int, optional
        For each block. By default, as many as cost about half of what forming the block did.

    References
    ----------
    Ang and Gillis, "Accelerating Nonnegative Matrix Factorization Algorithms Using Extrapolation",
    Neural Computation 31(2), 2019. The constants and the rule for `sweeps` are ours.
    """
    require_factorization(problem)
    ahead, previous = x, math.inf
    beta, ceiling = 0.7, 1.0
    while True:
        # A step away from a random start is no direction worth following.
        momentum = beta if previous < math.inf else 0.0
        for index in range(len(x)):
            block = problem.block(ahead, index)
            count = sweeps or _worthwhile_sweeps(block, problem.nonzeros)
            solved = sweep_columns(problem.backend, block, ahead[index], count)
            judged = ahead.replace(index, solved)
            beyond = prox(block, solved + momentum * (solved - x[index]), 0.0)
            ahead = ahead.replace(index, beyond)
            x = x.replace(index, solved)
        # The last block gives the objective at this point with no further product.
        value = float(block.value(solved))
        if value > previous:
            x = ahead = judged
            beta, ceiling = beta / 2, beta
        else:
            beta, ceiling = min(1.1 * beta, ceiling), min(1.05 * ceiling, 1.0)
        previous = value
        yield judged


def _worthwhile_sweeps(block: QuadraticBlock, nonzeros: int) -> int:
    size, rank = block.cross.shape
    forming, sweeping = nonzeros * rank + _FIXED_COST, size * rank**2
    return int(min(max(round(forming / sweeping / 2), 2), 24))
