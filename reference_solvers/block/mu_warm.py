import math
from collections.abc import Generator as Yields
from functools import partial
from itertools import count, islice
from typing import Any

from numpy.random import Generator

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Blocks
from stepbench.core.solvers import declare
from stepbench.options import Natural
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import has_kl_loss, penalties
from stepbench.reference_solvers.block.extrapolation import extrapolated_cycle
from stepbench.reference_solvers.block.hals_extrapolated import repeated_sweeps
from stepbench.reference_solvers.block.mu import multiplied

_MOMENTUM, _LONGEST_LEAP = 0.95, 4.0
# A tiny entry takes long to grow, so one that rises jumps to a shrinking share of its column.
_WARM_FLOOR, _FIRST_FLOOR, _FLOOR_DECAY = 0.03, 0.01, 0.95
# With fewer nonzeros, chi-square is too far from the KL loss.
_DENSE_ENOUGH = 0.3


@declare(needs=["block", "prox"], epoch=1, in_place=False)
def mu_warm(problem: Any, x: Blocks, rng: Generator, *, warm: Natural = 15) -> Points:
    """A least-squares warm start, then extrapolated `mu`. Try it first under the KL loss.

    It first runs `hals-extrapolated` on Pearson's chi-square, with the variances of independent
    rows and columns. That is close to the KL loss, and needs no logarithm or quotient. Then each
    block takes U <- the update of `mu` at U (U / U_old)^beta, with beta up to 0.95. A tiny entry
    that rises jumps to a floor, which shrinks from 1% of its column.

    Parameters
    ----------
    warm : int
        The iterations of least squares. There are none if under 30% of the entries are nonzero,
        under a mask or a penalty, or from a start that is better than the first of them.

    References
    ----------
    Hien, Leplat and Gillis, "Block Majorization Minimization with Extrapolation and Application to
    beta-NMF", SIAM J. Math. Data Sci., 2025, extrapolate by a sum. The rest is ours.
    """
    if not has_kl_loss(problem):
        raise Unsupported("needs a factorization with loss=kl")
    xp, floor, start = problem.backend.xp, _FIRST_FLOOR, x
    is_dense = problem.nonzeros >= _DENSE_ENOUGH * math.prod(m.size for m in problem.margins)
    if warm and is_dense and not (problem.masked or any(penalties(problem))):
        x = yield from _warm_up(problem, x, warm)
        floor = floor if x is not start else 0.0
    old = x = _lifted(problem, x, 0.0)
    for k in count():
        beta = min(_MOMENTUM, max(k - 1, 0) / (k + 1))
        for index, value in enumerate(x):
            ahead = value * (value / old[index]) ** beta
            moved = multiplied(problem, problem.block(x, index), ahead)
            leap = xp.minimum(xp.maximum(moved / value, 1 / _LONGEST_LEAP), _LONGEST_LEAP)
            floors = xp.astype(moved > ahead, moved.dtype) * (floor * _FLOOR_DECAY**k)
            moved = _above_floor(problem, moved, index, floors)
            old, x = old.replace(index, moved / leap), x.replace(index, moved)  # a jump is no leap
        if problem.offers("rebalanced"):
            old, x = problem.rebalanced(old), problem.rebalanced(x)
        yield x


def _warm_up(problem: Any, start: Blocks, iterations: int) -> Yields[Blocks, None, Blocks]:
    xp = problem.backend.xp
    scales = Blocks([xp.sqrt(xp.where(share > 0, share, 1.0)) for share in problem.margins])
    form = partial(problem.scaled_block, scales=scales)
    points = extrapolated_cycle(problem, start / scales, partial(repeated_sweeps, problem), form)
    for n, scaled in enumerate(islice(points, iterations)):
        x = _lifted(problem, scaled * scales, _WARM_FLOOR)
        if not n and not problem.objective(x) < problem.objective(start):
            return start
        yield x
    return x


def _lifted(problem: Any, x: Blocks, floor: float) -> Blocks:
    return Blocks([_above_floor(problem, value, index, floor) for index, value in enumerate(x)])


def _above_floor(problem: Any, value: Array, index: int, floor: float | Array) -> Array:
    """Each column, raised to that share of one with its sum and the profile of the data."""
    backend, xp, margin = problem.backend, problem.backend.xp, problem.margins[index]
    sums = xp.sum(value, axis=0 if margin.shape[1] == 1 else 1, keepdims=True)
    least = (floor + backend.epsilon) * margin * sums
    return xp.maximum(value, least + backend.tiny**0.25 * xp.max(sums) + backend.tiny)
