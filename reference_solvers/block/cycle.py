"""The outer loop that block methods share."""

from collections.abc import Callable
from typing import Any

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Blocks
from stepbench.protocols.blocks import Blockwise, Factorization
from stepbench.protocols.problem import Points

#: What a problem offers if every block is a nonnegative least-squares problem.
LEAST_SQUARES = ("block", "nonnegative_data")


def cycle(problem: Blockwise, x: Blocks, update: Callable[[Any, Array], Array]) -> Points:
    """Replace each block in turn by `update(its subproblem, its value)`; yield after each pass."""
    while True:
        for index in range(len(x)):
            x = x.replace(index, update(problem.block(x, index), x[index]))
        yield x


def require_nonnegative_data(problem: Factorization) -> None:
    if not problem.nonnegative_data:
        raise Unsupported("needs nonnegative data, and this has negative entries")
