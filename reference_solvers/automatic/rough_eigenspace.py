"""An eigenspace of a large dense host matrix, first from a copy in float32."""

from itertools import islice
from typing import Any

import numpy as np
from numpy.random import Generator

from stepbench.core.backend import compiled_on_host
from stepbench.core.points import Array
from stepbench.core.rounding import rounding_of
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.riemannian.lanczos import KrylovBasis, lanczos

# From this order on, products take most of the time.
_LEAST_ORDER = 350
_LEAST_NORM, _GREATEST_NORM = 1e-20, 1e20
# Residuals, relative to the norm, below which the copy's own rounding counts.
_ROUGHLY = 1e-6
_MOST_ITERATIONS, _MOST_UNSEEN = 300, 100


def suits_float32(problem: Any, x: Array) -> bool:
    size, rank = x.shape
    is_large = isinstance(problem.data, np.ndarray) and size >= max(_LEAST_ORDER, 8 * rank)
    return is_large and bool(_LEAST_NORM < problem.lipschitz(x) < _GREATEST_NORM)


def rough_lanczos(problem: Any, x: Array, rng: Generator) -> Points:
    """Half the digits of a subspace give all those of its objective."""
    rank, norm = x.shape[1], problem.lipschitz(x)
    products, rounded = max(10, rank // 2), compiled_on_host(_lower_triangle)(problem.data)
    basis = KrylovBasis(problem, rounded, x, rng, 2 * (rank + products))
    basis.extend(rank)
    for _ in range(_MOST_ITERATIONS):
        basis.extend(products)
        is_done = basis.restart(2 * rank + products)[:rank].max() <= _ROUGHLY * norm
        yield basis.vectors[:rank, :].T
        if is_done:
            return


def lanczos_from_below(problem: Any, x: Array, rng: Generator) -> Points:
    """`lanczos` without its first points, which are worse than a good start."""
    exact, value = lanczos(problem, x, rng), problem.objective(x)
    value += rounding_of(value, problem.backend)
    for x in islice(exact, _MOST_UNSEEN):
        if problem.objective(x) <= value:
            yield x
            yield from exact
            return


def _lower_triangle(A: Array) -> Array:
    """In float32, as much of A as a symmetric product reads. The rest is never touched."""
    size = len(A)
    copy = np.empty((size, size), np.float32)
    for i in range(size):
        row, kept = A[i], copy[i]
        for j in range(size if i >= size - 4 else i + 4):
            kept[j] = row[j]
    return copy
