from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.random import Generator

from stepbench.options import Count
from stepbench.points import Array
from stepbench.protocols.curvature import Curved
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.second_order.conjugate_gradients import truncated_cg
from stepbench.reference_solvers.second_order.descent import Descent
from stepbench.reference_solvers.second_order.rpcholesky import Sketch, shifted_sketch

_FIRST_BLOCK = 32
_LEAST_EIGENVALUE = 1e-12


def newton_cg_rpcholesky(problem: Curved, x: Array, rng: Generator, *, rank: Count = 512) -> Points:
    """Newton-CG preconditioned by randomly pivoted Cholesky: the fast one at low numerical rank.

    The sketch of the Hessian doubles, up to `rank`, while the spectrum that it finds falls
    steeply. It is renewed when CG needs over twice the products that it did at first. Steps
    follow Armijo's line search.
    """
    state, product = Descent(problem, x), problem.hessian_product
    blocks = [min(_FIRST_BLOCK, rank)]
    while more := min(sum(blocks), rank - sum(blocks)):
        blocks.append(more)
    while state.goes_on:
        precondition = _inverse(shifted_sketch(problem, state.x, rng, blocks), problem.backend.xp)
        products: list[int] = []
        while state.goes_on and (not products or products[-1] <= 2 * products[0]):
            times = partial(product, state.x)
            step = truncated_cg(times, state.gradient, state.forcing, precondition=precondition)
            products.append(step.products)
            state.search(step.vector)
            yield state.x
            if x.shape[0] <= _FIRST_BLOCK:  # one block is the whole Hessian
                break


def _inverse(sketch: Sketch, xp: Any) -> Callable[[Array], Array]:
    """Nystrom's preconditioner: it inverts F'F on its range, and the least eigenvalue elsewhere."""
    factor = sketch.factor
    if not factor.shape[0]:
        return lambda residual: residual
    values, vectors = xp.linalg.eigh(factor @ factor.T)
    floor = max(float(values[0]), _LEAST_EIGENVALUE * float(values[-1]))
    values = xp.maximum(values, floor)
    core = (vectors * ((1 / values - 1 / floor) / values)) @ vectors.T
    return lambda residual: residual / floor + (core @ (factor @ residual)) @ factor
