from typing import Any

from numpy.random import Generator

from stepbench.core.points import Blocks
from stepbench.core.solvers import declare
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import require_nonnegative_data
from stepbench.reference_solvers.block.mu import multiplied


@declare(needs=["block", "prox"], epoch=1, in_place=False)
def mu_extrapolated(problem: Any, x: Blocks, rng: Generator) -> Points:
    """Multiplicative updates from an extrapolated point.

    For each block in turn, U <- the update of `mu` at U + 0.9 max(0, U - U_old).

    References
    ----------
    Hien, Leplat and Gillis, "Block Majorization Minimization with Extrapolation and Application to
    beta-NMF", SIAM J. Math. Data Sci., 2025.
    """
    require_nonnegative_data(problem, masked=True, kl=True)
    xp, old = problem.backend.xp, x
    while True:
        for index in range(len(x)):
            ahead = x[index] + 0.9 * xp.maximum(x[index] - old[index], 0.0)
            old = old.replace(index, x[index])
            x = x.replace(index, multiplied(problem, problem.block(x, index), ahead))
        yield x
