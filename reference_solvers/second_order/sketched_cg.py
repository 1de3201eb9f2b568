"""Newton steps by CG, preconditioned by a sketch of the Hessian that grows while that pays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.random import Generator

from stepbench.core.backend import Backend
from stepbench.core.points import Array
from stepbench.core.rounding import in_precision
from stepbench.protocols.curvature import Curved
from stepbench.reference_solvers.second_order.conjugate_gradients import truncated_cg
from stepbench.reference_solvers.second_order.dense import invert_lower
from stepbench.reference_solvers.second_order.rpcholesky import Sketch

_FIRST_BLOCK, _LARGEST_BLOCK = 32, 64
_LEAST_EIGENVALUE = 1e-12
# A block of this many rows of the Hessian costs about as much as one product with it.
_ROWS_PER_PRODUCT = 6
# Bounds on `_rows_to_come`, over the rank so far.
_STEEP, _FLAT = 0.5, 6.0
# The relative change in the Hessian's diagonal that makes a sketch stale.
_STALE = 0.2


class SketchedCG:
    """A sketch serves until one solve takes its allowance of products. Then it is revised."""

    def __init__(self, rng: Generator, rank: int) -> None:
        self._draw = partial(Sketch, rng=rng, most=rank)
        # The sketch's solves so far, the products of the last, and the most that one should take.
        self._solves = self._products = self._allowance = 0
        self._problem: Any = None

    def solve(self, problem: Curved, x: Array, gradient: Array, tolerance: float) -> Array:
        """An approximate solution of H(x) d = -gradient. Another `problem` gets a new sketch."""
        if problem is not self._problem:
            self._problem = problem
            self._is_tiny = x.shape[0] <= _FIRST_BLOCK  # one block is the Hessian: always draw it
            self._adopt(self._draw(problem, x), least_rank=1)
        if self._solves and (self._is_tiny or self._products >= self._allowance):
            self._revise(x)
        times: Callable[[Array], Array] = partial(self._problem.hessian_product, x)
        most = self._allowance if self._can_grow else None
        if self._sketch.is_hessian_at(x) and not self._is_tiny:
            times, most = self._sketch.times, 2  # more would only chase rounding
        step = truncated_cg(
            times, gradient, tolerance, self._problem.backend, precondition=self._inverse, most=most
        )
        self._solves, self._products = self._solves + 1, step.products
        if self._solves == 1 and not self._can_grow:
            self._allowance = max(self._allowance, 2 * step.products + 1)
        return step.vector

    def _revise(self, x: Array) -> None:
        """Draw a stale sketch anew, and double one that was too small."""
        old, fresh = self._sketch, self._draw(self._problem, x)
        change = np.abs(fresh.diagonal - old.diagonal).sum()
        is_stale = change > (_STALE * np.abs(old.diagonal).sum() if self._can_grow else 0)
        was_small = self._can_grow and (self._solves == 1 or not is_stale)
        self._adopt(fresh if is_stale else old, max(1, 2 * old.rank if was_small else old.rank))

    def _adopt(self, sketch: Sketch, least_rank: int) -> None:
        self._sketch, is_steep = sketch, False
        while not sketch.is_complete and (is_steep or sketch.rank < least_rank):
            before = sketch.rank
            sketch.grow(block := min(max(before, _FIRST_BLOCK), _LARGEST_BLOCK))
            # Pivots that add nothing show that the numerical rank is near.
            is_near = sketch.rank - before < block * 3 / 4
            is_steep = not is_near and _rows_to_come(sketch) < _STEEP * sketch.rank
        self._inverse = _inverse(sketch.factor, self._problem.backend)
        self._can_grow = not sketch.is_complete and _rows_to_come(sketch) < _FLAT * sketch.rank
        self._allowance = 2 + sketch.rank // _ROWS_PER_PRODUCT  # what doubling it would cost
        self._solves = self._products = 0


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
