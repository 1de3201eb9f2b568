from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.random import Generator

from stepbench.core.device import Device, KernelFactory
from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, DataMatrix, Point, is_sparse
from stepbench.core.solvers import declare
from stepbench.kernels.matrices import Multiplier, squared_norm
from stepbench.options import NonNegative
from stepbench.protocols.problem import Points

# Holds a row that has too few entries in place. A fraction of the curvature of an average row.
_PROXIMAL = 1e-4
# Below this squared relative error, the ridge is dropped.
_NEARLY_FITTED = 1e-3
_HIGHEST_RANK = 64


@declare(models=["completion"], tune={})
def als_relaxed(
    problem: Any,
    x: Point,
    rng: Generator,
    *,
    relaxation: Annotated[float, msgspec.Meta(gt=0, lt=2)] = 1.2,
    ridge: NonNegative = 5.0,
) -> Points:
    """Over-relaxed alternating least squares, for `completion` at a low rank.

    Each row u of one factor, then of the other, moves to u + relaxation * (its best fit - u). An
    iteration costs rank^2 / 2 operations per observed entry, and as many numbers per row.

    Parameters
    ----------
    relaxation : float
        Between 0 and 2; 1 is plain ALS.
    ridge : float
        Early fits have this multiple of the ridge that a Gaussian prior would give if the error
        were noise. Without it, rows with few entries overfit and stall.

    References
    ----------
    Jain, Netrapalli and Sanghavi, "Low-rank Matrix Completion using Alternating Minimization", STOC
    2013, for plain ALS. The relaxation and the rule for the ridge are ours.
    """
    backend, xp, data, rank = problem.backend, problem.backend.xp, problem.data, x[1].shape[0]
    if rank > _HIGHEST_RANK:
        raise Unsupported(f"takes ranks up to {_HIGHEST_RANK}; `rgd-bb` is faster well before that")
    by_rows = Multiplier(data), Multiplier(_pattern(data, xp))
    by_columns = by_rows[0].transposed(), by_rows[1].transposed()
    first, second = map(backend.asarray, np.tril_indices(rank))
    at_zero = squared_norm(data, xp) / (2 * problem.share)

    def refit(factor: Array, other: Array, values: Multiplier, pattern: Multiplier) -> Array:
        grams = pattern.times(xp.take(other, first, axis=1) * xp.take(other, second, axis=1))
        squares = xp.sum(other * other, axis=0)
        proximal = _PROXIMAL * problem.share * squares + backend.tiny  # a column may be zero
        fitted = values.times(other) + proximal * factor
        diagonal = proximal + ridge * error * rank / other.shape[0] * squares
        backend.launch(solve_kernel(rank), factor.shape[0], grams, diagonal, fitted)
        return factor + relaxation * (fitted - factor)

    while True:
        error = min(problem.objective(x) / at_zero, 1.0) if ridge else 0.0
        ridge *= error > _NEARLY_FITTED
        left = refit(x[0] * x[1], x[2], *by_rows)
        x = problem.project((left, xp.ones_like(x[1]), refit(x[2], left, *by_columns)))
        yield x


def _pattern(data: DataMatrix, xp: Any) -> Array:
    if is_sparse(data):
        return type(data)((xp.ones_like(data.data), data.indices, data.indptr), shape=data.shape)
    return xp.astype(data != 0, data.dtype)


@cache
def solve_kernel(rank: int) -> KernelFactory:
    """Row by row, b <- (G + diag(added))^-1 b.

    G holds its lower triangle, packed by rows, and is overwritten by its factors L D L'.
    """

    def factory(device: Device) -> Callable[..., None]:
        thread = device.thread

        def solve(chunk: int, G: Array, added: Array, b: Array) -> None:
            for i in range(thread() * chunk, min((thread() + 1) * chunk, len(b))):
                for r in range(rank):
                    row = r * (r + 1) // 2
                    for c in range(1, r):
                        entry = G[i, row + c]
                        for t in range(c):
                            entry -= G[i, row + t] * G[i, c * (c + 1) // 2 + t]
                        G[i, row + c] = entry
                    pivot, value = G[i, row + r] + added[r], b[i, r]
                    for c in range(r):
                        multiple = G[i, row + c] * G[i, c * (c + 3) // 2]
                        pivot -= multiple * G[i, row + c]
                        value -= multiple * b[i, c]
                        G[i, row + c] = multiple
                    G[i, row + r] = 1 / pivot
                    b[i, r] = value
                for r in range(rank - 1, -1, -1):
                    value = b[i, r] * G[i, r * (r + 3) // 2]
                    for c in range(r + 1, rank):
                        value -= G[i, c * (c + 1) // 2 + r] * b[i, c]
                    b[i, r] = value

        return solve

    return factory
