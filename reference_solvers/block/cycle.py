"""The outer loop that block methods share."""

from collections.abc import Callable
from typing import Any

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Blocks
from stepbench.protocols.blocks import Blockwise
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.own_threads import on_own_threads
from stepbench.reference_solvers.block.step import block_of


@on_own_threads
def cycle(problem: Blockwise, x: Blocks, update: Callable[[Any, Array], Array]) -> Points:
    """Replace each block in turn by `update(its subproblem, its value)`; yield after each pass."""
    while True:
        for index in range(len(x)):
            x = x.replace(index, update(block_of(problem, x, index), x[index]))
        yield x


def has_quadratic_blocks(problem: Any) -> bool:
    """Whether each block's `gram` and `cross` pose all of it, with any nonsmooth part."""
    return bool(
        problem.offers("nonnegative_data") and (not problem.nonsmooth or is_multilinear(problem))
    )


def is_multilinear(problem: Any) -> bool:
    """Whether it is an NMF or a CP, which says its `loss`, and if it is masked or nonnegative."""
    return bool(problem.offers("model") and problem.offers("masked"))


def has_kl_loss(problem: Any) -> bool:
    return bool(is_multilinear(problem) and problem.loss == "kl")


def penalties(problem: Any) -> tuple[float, float]:
    return (problem.l1, problem.l2) if is_multilinear(problem) else (0.0, 0.0)


def require_factorization(problem: Any, *, masked: bool = False, kl: bool = False) -> None:
    """Skip the run unless the blocks are nonnegative least squares, or of a kind that it takes."""
    if has_quadratic_blocks(problem):
        return
    if not is_multilinear(problem):
        raise Unsupported(
            f"needs nonnegative least-squares blocks, which {problem.name} does not declare "
            "by offering `nonnegative_data`"
        )
    if not problem.nonnegative:
        raise Unsupported("needs nonnegative factors; `als` is for signed ones")
    if problem.loss == "kl" and not kl:
        raise Unsupported("needs the squared loss; `mu` is for the KL loss")
    if problem.masked and not masked:
        raise Unsupported("cannot leave out missing entries")


def require_nonnegative_data(problem: Any, *, masked: bool = False, kl: bool = False) -> None:
    require_factorization(problem, masked=masked, kl=kl)
    if problem.has_negative_entries if is_multilinear(problem) else not problem.nonnegative_data:
        raise Unsupported("needs nonnegative data, and this has negative entries")
