from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any, TypeAlias

from numpy.random import Generator

from stepbench.core.points import Array, Blocks
from stepbench.core.solvers import declare
from stepbench.kernels.row_sweep import sweep_rows
from stepbench.kernels.sweep import sweep_columns
from stepbench.protocols.blocks import Factorization
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import cycle, require_factorization

Update: TypeAlias = Callable[[Any, Array], Array]

_UPDATES_OF_GRACE = 20


@declare(needs=["block", "prox"], epoch=1, in_place=False)
def hals(problem: Factorization, x: Blocks, rng: Generator) -> Points:
    """Hierarchical alternating least squares (Cichocki and Phan): one column sweep per block.

    Each block is the quadratic tr(U G U')/2 - tr(U'M). For each column j in turn, u_j <- max(0, u_j
    + (M_j - U G_j) / G_jj), unless G_jj = 0. Penalties are part of G and M. Under a mask each row
    has its own G. Under `l1`, a column with G_jj = 0 has the minimizer 0, which it takes after the
    first 20 updates of blocks: until then, its component may come back.

    References
    ----------
    Cichocki and Phan, "Fast Local Algorithms for Large Scale Nonnegative Matrix and Tensor
    Factorizations", IEICE Trans. Fundamentals E92-A(3), 2009.
    """
    require_factorization(problem, masked=True)
    yield from cycle(problem, x, pruning(problem, partial(sweep, problem)))


def pruning(problem: Any, update: Update) -> Update:
    """The update, made to clear what a vanished component leaves behind, which `l1` charges for."""
    xp, updates = problem.backend.xp, count()

    def pruned(block: Any, value: Array) -> Array:
        new = update(block, value)
        if next(updates) < _UPDATES_OF_GRACE:
            return new
        curvatures = xp.linalg.diagonal(block.grams if block.offers("grams") else block.gram)
        return block.orient(xp.where(curvatures > 0, block.orient(new), 0.0))

    return pruned if problem.nonsmooth else update


def sweep(problem: Any, block: Any, value: Array, sweeps: int = 1) -> Array:
    if not block.offers("grams"):
        return sweep_columns(problem.backend, block, value, sweeps)
    cross, start = block.cross - problem.l1, block.orient(value)
    return block.orient(sweep_rows(problem.backend, block.grams, cross, start, sweeps))
