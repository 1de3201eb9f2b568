from collections.abc import Callable
from functools import partial

import numpy as np
from array_api_compat import array_namespace
from numpy.random import Generator

from stepbench.core.backend import Backend
from stepbench.core.points import Array
from stepbench.core.rounding import in_precision
from stepbench.core.solvers import declare
from stepbench.options import Count
from stepbench.protocols.curvature import Curved
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.second_order.conjugate_gradients import truncated_cg
from stepbench.reference_solvers.second_order.dense import invert_lower
from stepbench.reference_solvers.second_order.descent import Descent
from stepbench.reference_solvers.second_order.rpcholesky import Sketch

_FIRST_BLOCK, _LARGEST_BLOCK = 32, 64
_LEAST_EIGENVALUE = 1e-12
# A block of this many rows of the Hessian costs about as much as one product with it.
_ROWS_PER_PRODUCT = 6
# Bounds on `_rows_to_come`, over the rank so far.
_STEEP, _FLAT = 0.5, 6.0
_STALE = 0.2


@declare(
    needs=["hessian_rows", "hessian_diagonal", "hessian_product", "objective", "gradient"], epoch=1
)
def newton_cg_rpcholesky(problem: Curved, x: Array, rng: Generator, *, rank: Count = 512) -> Points:
    """Newton-CG preconditioned by randomly pivoted Cholesky: the fast one at low numerical rank.

    The sketch of the Hessian doubles, up to `rank`: at once while the spectrum falls steeply,
    never where it is flat, and otherwise whenever CG has cost as much as doubling would. If the
    Hessian has changed by then, it is drawn anew instead. Steps follow Armijo's line search.
    """
    state, backend = Descent(problem, x), problem.backend
    sketch, least_rank = Sketch(problem, x, rng, rank), 0
    is_tiny = x.shape[0] <= _FIRST_BLOCK  # one block is the whole Hessian, so each step draws it
    while state.goes_on:
        _extend(sketch, least_rank)
        precondition = _inverse(sketch.factor, backend)
        can_grow = not sketch.is_complete and _rows_to_come(sketch) < _FLAT * sketch.rank
        allowed = 2 + sketch.rank // _ROWS_PER_PRODUCT
        products: list[int] = []
        while not products or (products[-1] < allowed and not is_tiny):
            is_exact = sketch.is_hessian_at(state.x) and not is_tiny
            step = truncated_cg(
                sketch.times if is_exact else partial(problem.hessian_product, state.x),
                state.gradient,
                state.forcing,
                backend,
                precondition=precondition,
                # More would only chase what rounding keeps from an exact sketch.
                most=2 if is_exact else allowed if can_grow else None,
            )
            products.append(step.products)
            if not can_grow:
                allowed = max(allowed, 2 * products[0] + 1)
            state.search(step.vector)
            yield state.x
            if not state.goes_on:
                return
        renewed = Sketch(problem, state.x, rng, rank)
        change = np.abs(renewed.diagonal - sketch.diagonal).sum()
        # A sketch that cannot grow is renewed after any change.
        is_stale = change > _STALE * can_grow * np.abs(sketch.diagonal).sum()
        was_short = can_grow and (len(products) == 1 or not is_stale)
        least_rank = sketch.rank * (1 + was_short)
        sketch = renewed if is_stale else sketch


def _extend(sketch: Sketch, least_rank: int) -> None:
    is_steep = False
    while not sketch.is_complete and (is_steep or sketch.rank < max(least_rank, 1)):
        before = sketch.rank
        sketch.grow(block := min(max(before, _FIRST_BLOCK), _LARGEST_BLOCK))
        # Pivots that add nothing show that the numerical rank is near.
        is_near = sketch.rank - before < block * 3 / 4
        is_steep = not is_near and _rows_to_come(sketch) < _STEEP * sketch.rank


def _rows_to_come(sketch: Sketch) -> float:
    """How many more rows would hold the residual trace, if they held as much as the last ones."""
    last = sketch.factor[sketch.rank * 7 // 8 :, :]
    return sketch.residual * last.shape[0] / float(array_namespace(last).sum(last * last))


def _inverse(factor: Array, backend: Backend) -> Callable[[Array], Array]:
    """Nystrom's preconditioner: it inverts F'F on its range, and the least eigenvalue elsewhere.

    With `root`' `root` = (F F')^-1, the largest squared row of `root` stands for that inverse.
    """
    if not factor.shape[0]:
        return lambda residual: residual
    gram = np.array(backend.to_host(factor @ factor.T))
    gram.flat[:: len(gram) + 1] += in_precision(_LEAST_EIGENVALUE, backend) * gram.trace()
    root = invert_lower(np.linalg.cholesky(gram))
    outside, root = float(np.vecdot(root, root).max()), backend.asarray(root)

    def precondition(residual: Array) -> Array:
        weights = (root @ (factor @ residual)) @ root
        return outside * residual + ((root @ weights) @ root - outside * weights) @ factor

    return precondition
