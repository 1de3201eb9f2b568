"""The leading eigenpairs of a semidefinite matrix, from those of a similar one."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.points import Array
from stepbench.core.rounding import in_precision

#: Up to this order, solving an eigenproblem outright is cheaper than iterating.
DIRECT_ORDER = 96
# Vectors beyond the wanted ones make a small gap at the cut harmless.
_SPARE_VECTORS = 3
_MOST_ITERATIONS = 300
_ROUNDING = 1e-13


class Eigenpairs(NamedTuple):
    """Largest first, with some spare pairs. The values are on the host."""

    values: Array
    vectors: Array


def leading_eigenpairs(
    backend: Backend,
    matrix: Array | Callable[[Array], Array],
    order: int,
    count: int,
    accuracy: float,
    start: Eigenpairs | None,
) -> Eigenpairs:
    """Knyazev's LOBPCG, for a matrix that is formed or known by its products.

    SciPy's stays on the host, and breaks down on the rank-deficient blocks of a warm start.
    """
    xp, width = backend.xp, min(count + _SPARE_VECTORS, order)
    apply = matrix if callable(matrix) else matrix.__matmul__
    rounding = in_precision(_ROUNDING, backend)

    def best_within(space: Array, images: Array) -> tuple[Array, Array, Array]:
        # The host has to wait for it anyway, and is quicker with so small a matrix.
        if not np.isfinite(small := backend.to_host(space.T @ images)).all():
            raise FloatingPointError("the matrix to project is not finite")
        values, mix = np.linalg.eigh(small)
        mix = backend.asarray(mix[:, ::-1][:, :width])
        return values[::-1][:width], space @ mix, images @ mix

    if order <= max(DIRECT_ORDER, 4 * width):
        identity = backend.asarray(np.eye(order))
        return Eigenpairs(*best_within(identity, apply(identity))[:2])
    power = 0
    if start is None:
        basis = backend.asarray(np.random.default_rng(0).normal(size=(order, width)))
    else:
        basis = start.vectors
        # On a GPU such a product is one launch, and a step of LOBPCG costs as much as thirty.
        if not callable(matrix) and (power := _safe_power(start.values[:count], backend)):
            scaled = matrix / float(start.values[0])
            for _ in range(power):
                basis = scaled @ basis
    basis = xp.linalg.qr(basis)[0]
    values, basis, images = best_within(basis, apply(basis))
    earlier: list[Array] = []
    for _ in range(_MOST_ITERATIONS):
        residuals = images - basis * backend.asarray(values)
        if power or earlier:  # or a warm start would stall at `accuracy`
            errors = np.sqrt(backend.to_host(xp.sum(residuals * residuals, axis=0)))
            allowed = accuracy * np.sqrt(abs(values[0] * values)) + rounding * values[0]
            if (errors <= allowed)[:count].all():
                break
        fresh = xp.linalg.qr(xp.concat([basis, residuals, *earlier], axis=1))[0][:, width:]
        earlier = [basis]
        values, basis, images = best_within(
            xp.concat([basis, fresh], axis=1), xp.concat([images, apply(fresh)], axis=1)
        )
    return Eigenpairs(values, basis)


def _safe_power(values: Array, backend: Backend) -> int:
    """How many products leave a trace of the last vector beside the first; 7 at most."""
    if not values[-1] > 0:
        return 0
    decades = math.log10(values[0]) - math.log10(values[-1])
    return int(-math.log10(backend.epsilon) / max(decades, 2))
