"""The outer loop that block methods share."""

from collections.abc import Callable
from typing import Any

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Blocks
from stepbench.protocols.blocks import Blockwise, Factorization
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.step import block_of


def cycle(problem: Blockwise, x: Blocks, update: Callable[[Any, Array], Array]) -> Points:
    """Replace each block in turn by `update(its subproblem, its value)`; yield after each pass."""
    while True:
        for index in range(len(x)):
            x = x.replace(index, update(block_of(problem, x, index), x[index]))
        yield x


def has_quadratic_blocks(problem: Any) -> bool:
    """Whether each block's `gram` and `cross` pose all of it, with any nonsmooth part."""
    return bool(
        problem.offers("nonnegative_data") and (not problem.nonsmooth or problem.offers("l1"))
    )


def require_factorization(problem: Blockwise) -> None:
    if not has_quadratic_blocks(problem):
        raise Unsupported(
            f"needs nonnegative least-squares blocks, which {problem.name} does not declare "
            "by offering `nonnegative_data`"
        )


def require_nonnegative_data(problem: Factorization) -> None:
    require_factorization(problem)
    if not problem.nonnegative_data:
        raise Unsupported("needs nonnegative data, and this has negative entries")
