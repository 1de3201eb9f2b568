import sys
from itertools import count
from typing import Any

from numpy.random import Generator

from stepbench.core.points import Array, Blocks
from stepbench.core.solvers import declare
from stepbench.options import NonNegative
from stepbench.protocols.blocks import Factorization
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import (
    cycle,
    has_kl_loss,
    penalties,
    require_nonnegative_data,
)


@declare(needs=["block", "prox"], epoch=1, in_place=False)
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
    quadratic tr(U G U')/2 - tr(U'M). Under the KL loss, M and U G give way to the two terms of
    its gradient: W <- W * ((X / WH) H') / (1 H'). Penalties add l1 + l2 U to the denominator, as
    in scikit-learn. The plain method keeps zeros at zero. As scikit-learn does in NMF under the KL
    loss, it sets entries of H below 2.2e-16 to zero, provided that they are also below 1e-12 of
    the largest.

    Parameters
    ----------
    floor, rho : float
        The regularized method sets both to 1e-8.

    References
    ----------
    Lee and Seung, "Algorithms for Non-negative Matrix Factorization", NeurIPS 2000.
    """
    require_nonnegative_data(problem, masked=True, kl=True)
    xp = problem.backend.xp
    flushes, turns = has_kl_loss(problem) and problem.model == "nmf", count()

    def update(block: Any, value: Array) -> Array:
        moved = multiplied(problem, block, xp.maximum(value, floor) if floor else value, rho)
        if flushes and next(turns) % 2:
            least = xp.minimum(1e-12 * xp.max(moved), sys.float_info.epsilon)
            return xp.where(moved < least, 0.0, moved)
        return moved

    yield from cycle(problem, x, update)


def multiplied(problem: Any, block: Any, value: Array, rho: float = 0.0) -> Array:
    """One multiplicative update of a block."""
    l1, l2 = penalties(problem)
    if block.offers("split"):
        numerator, denominator = block.split(value)
        denominator = denominator + l2 * value if l2 else denominator
        return _times_ratio(problem, value, numerator, denominator, l1, rho)
    # G and M hold the penalties. As rank x size, all operands lie in memory alike.
    rows, numerator = block.orient(value).T, block.cross.T + l1 if l1 else block.cross.T
    return block.orient(_times_ratio(problem, rows, numerator, block.gram @ rows, l1, rho).T)


def _times_ratio(
    problem: Any, value: Array, numerator: Array, denominator: Array, l1: float, rho: float
) -> Array:
    if l1:
        denominator = denominator + l1
    if rho:
        numerator, denominator = numerator + rho * value, denominator + rho * value
    # Where the denominator is zero, so is value * numerator.
    moved = value * numerator
    moved /= problem.backend.xp.maximum(denominator, problem.backend.tiny)
    return moved
