"""Extrapolation with restarts, for block methods on a factorization under the squared loss."""

import math
from collections.abc import Callable
from typing import Any

from stepbench.core.points import Array, Blocks
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import penalties
from stepbench.reference_solvers.block.own_threads import on_own_threads
from stepbench.reference_solvers.block.step import prox

_ENOUGH_TO_IMPUTE = 0.5
# Under full momentum, a longer step would be unstable in a row with no gap.
_MOST_RELAXATION = 4 / 3


@on_own_threads
def extrapolated_cycle(
    problem: Any,
    x: Blocks,
    update: Callable[[Any, Array], Array],
    form: Callable[[Blocks, int], Any] | None = None,
    beta: float = 0.7,
) -> Points:
    """Update each block against the others' extrapolated values, then extrapolate it too.

    `form` stands in for `problem.block`. If most entries of dense data are observed, each pass
    fills the others from the model, and so needs no Gram matrix for each row. That is a step of
    1 on a loss whose mean curvature is the observed share, so with no penalty it is lengthened.
    """
    imputes = problem.offers("imputed") and problem.observed_share >= _ENOUGH_TO_IMPUTE
    relaxes = imputes and not any(penalties(problem))
    step = min(1 / problem.observed_share, _MOST_RELAXATION) if relaxes else 1.0
    ahead, previous, ceiling = x, math.inf, 1.0
    while True:
        # A step away from a random start is no direction worth following.
        momentum = beta if previous < math.inf else 0.0
        filled = problem.imputed(ahead, step) if imputes else problem
        for index in range(len(x)):
            block = (form or filled.block)(ahead, index)
            if relaxes and not index:
                before = float(block.value(ahead[0]))
            solved = update(block, ahead[index])
            judged = ahead.replace(index, solved)
            beyond = prox(block, solved + momentum * (solved - x[index]), 0.0)
            ahead = ahead.replace(index, beyond)
            x = x.replace(index, solved)
        # The last block gives the objective at this point with no further product.
        value = float(block.value(solved)) + (filled.trivial_objective if imputes else 0.0)
        if relaxes:  # before the pass, the filled objective was step^2 times the true one
            before += filled.trivial_objective
            value = before / step**2 + (value - before) / step
        if any(penalties(problem)):
            value += problem.penalty(judged[:-1])
        if value > previous:
            x = ahead = judged
            beta, ceiling = beta / 2, beta
        else:
            beta, ceiling = min(1.1 * beta, ceiling), min(1.05 * ceiling, 1.0)
        previous = value
        # The loss is flat along rescalings, so momentum would coast there, up the penalty.
        if problem.offers("rebalanced"):
            x, ahead = problem.rebalanced(x), problem.rebalanced(ahead)
        yield judged
