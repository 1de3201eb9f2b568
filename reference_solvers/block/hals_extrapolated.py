from functools import partial
from typing import Any

from numpy.random import Generator

from stepbench.core.points import Array, Blocks
from stepbench.core.solvers import declare
from stepbench.options import Count
from stepbench.protocols.blocks import Factorization
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import require_factorization
from stepbench.reference_solvers.block.extrapolation import extrapolated_cycle
from stepbench.reference_solvers.block.hals import pruning, sweep

# What forming a block costs whatever its size, in multiply-adds.
_FIXED_COST = 1e6


@declare(needs=["block", "prox"], epoch=1, in_place=False)
def hals_extrapolated(
    problem: Factorization, x: Blocks, rng: Generator, *, sweeps: Count | None = None
) -> Points:
    """Repeated HALS sweeps with extrapolation and restarts. Try it first on NMF and CP.

    Each block is swept against the others' extrapolated values, then itself extrapolated: Y <-
    max(0, U + beta (U - U_old)). beta grows while the objective falls, and halves when it rises.
    If at least half the entries of dense data are observed, each iteration fills the others from
    the model.
    Under a penalty, each pass ends by rescaling every component to its least.

    Parameters
    ----------
    sweeps : int, optional
        For each block. By default, as many as cost about half of what forming the block did.

    References
    ----------
    Ang and Gillis, "Accelerating Nonnegative Matrix Factorization Algorithms Using Extrapolation",
    Neural Computation 31(2), 2019. The constants and the rule for `sweeps` are ours.
    """
    require_factorization(problem, masked=True)
    update = pruning(problem, partial(repeated_sweeps, problem, sweeps=sweeps))
    points = extrapolated_cycle(problem, x, update)
    del x  # or this frame would hold the start for the whole run
    yield from points


def repeated_sweeps(problem: Any, block: Any, value: Array, sweeps: int | None = None) -> Array:
    size, rank = block.cross.shape
    return sweep(problem, block, value, sweeps or worthwhile_sweeps(size, rank, problem.nonzeros))


def worthwhile_sweeps(size: int, rank: int, nonzeros: int) -> int:
    forming, sweeping = nonzeros * rank + _FIXED_COST, size * rank**2
    return int(min(max(round(forming / sweeping / 2), 2), 24))
