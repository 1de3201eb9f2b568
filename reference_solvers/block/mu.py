from numpy.random import Generator

from stepbench.core.points import Array, Blocks
from stepbench.core.solvers import declare
from stepbench.options import NonNegative
from stepbench.protocols.blocks import Factorization, QuadraticBlock
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import cycle, require_nonnegative_data


@declare(needs=["block"], epoch=1, in_place=False)
def mu(
    problem: Factorization,
    x: Blocks,
    rng: Generator,
    *,
    floor: NonNegative = 0.0,
    rho: NonNegative = 0.0,
) -> Points:
    """Multiplicative updates (Lee and Seung), for nonnegative data.

    U <- max(U, floor), then U <- U * (M + rho U) / (U G + rho U), entry by entry, for each block's
    quadratic tr(U G U')/2 - tr(U'M). The plain method keeps zeros at zero.

    Parameters
    ----------
    floor, rho : float
        The regularized method sets both to 1e-8.

    References
    ----------
    Lee and Seung, "Algorithms for Non-negative Matrix Factorization", NeurIPS 2000.
    """
    require_nonnegative_data(problem)
    xp = problem.backend.xp

    def update(block: QuadraticBlock, value: Array) -> Array:
        rows = block.orient(xp.maximum(value, floor) if floor else value).T
        numerator, denominator = block.cross.T, block.gram @ rows
        if rho:
            numerator, denominator = numerator + rho * rows, denominator + rho * rows
        # Where the denominator is zero, so is rows * numerator.
        moved = rows * numerator
        moved /= xp.maximum(denominator, problem.backend.tiny)
        return block.orient(moved.T)

    yield from cycle(problem, x, update)
