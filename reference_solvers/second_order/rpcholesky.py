"""Randomly pivoted Cholesky: Chen, Epperly, Tropp and Webber, arXiv 2207.06503."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from stepbench.points import Array
from stepbench.protocols.curvature import Curved

# Shares of the trace, or of a pivot's own diagonal entry, that rounding can explain.
_EXHAUSTED = 1e-12
_NO_PIVOT = 1e-13
_CLEARLY_NEGATIVE = 1e-6


class Indefinite(Exception):
    """The matrix has a negative eigenvalue, of about the size in `args[0]` or more."""


@dataclass(frozen=True)
class Sketch:
    """F'F is at most H + shift I, and short of it by a matrix whose trace is `residual`."""

    #: F, rank x p.
    factor: Array
    residual: float
    shift: float


def shifted_sketch(
    problem: Curved, x: Array, rng: Generator, blocks: list[int], shift: float = 0.0
) -> Sketch:
    """`sketch`, with the shift raised until no negative eigenvalue shows."""
    diagonal = problem.backend.to_host(problem.hessian_diagonal(x))
    while math.isfinite(shift + diagonal.sum()):
        try:
            return sketch(problem, x, rng, blocks, diagonal, shift)
        except Indefinite as found:
            shift = 2 * (shift + float(found.args[0]))
    raise FloatingPointError("the Hessian is not finite")


def sketch(
    problem: Curved, x: Array, rng: Generator, blocks: list[int], diagonal: Array, shift: float
) -> Sketch:
    """Factor H + shift I from some of its rows, drawn in proportion to the residual diagonal.

    Each entry of `blocks` is a number of pivots to draw at once. Ones give the published method;
    larger blocks use matrix products, and end early once they stop paying.
    """
    backend, xp, size = problem.backend, problem.backend.xp, len(diagonal)
    diagonal = diagonal + shift
    residual, scale = _nonnegative(diagonal, np.abs(diagonal).max()), diagonal.max()
    factor = xp.empty((min(sum(blocks), size), size), dtype=x.dtype, device=x.device)
    rank, per_pivot = 0, math.inf
    for block in blocks:
        before = residual.sum()
        if before <= _EXHAUSTED * diagonal.sum() or rank == factor.shape[0]:
            break
        pivots = _draw(rng, residual, min(block, factor.shape[0] - rank))
        indices, known = backend.asarray(pivots), factor[:rank, :]
        rows = problem.hessian_rows(x, indices)
        if shift:
            own = indices[:, None] == xp.arange(size, device=x.device)
            rows = rows + shift * xp.astype(own, x.dtype)
        if rank:
            rows = rows - xp.take(known, indices, axis=1).T @ known
        core = backend.to_host(xp.take(rows, indices, axis=1))
        new = backend.asarray(_whitening(core, diagonal[pivots])) @ rows
        factor[rank : rank + new.shape[0], :] = new
        rank += new.shape[0]
        residual = _nonnegative(residual - backend.to_host(xp.sum(new * new, axis=0)), scale)
        residual[pivots] = 0
        # On a flat stretch of the spectrum, more pivots would help little.
        gained = before - residual.sum()
        earlier, per_pivot = per_pivot, gained / len(pivots)
        if block > 1 and (gained < before / 3 or per_pivot > earlier / 3):
            break
    return Sketch(factor[:rank, :], float(residual.sum()), shift)


def _draw(rng: Generator, weights: Array, count: int) -> Array:
    """Without replacement: the first to ring of exponential clocks with these rates."""
    count = min(count, int(np.count_nonzero(weights)))
    speeds = weights / rng.standard_exponential(len(weights))
    return np.sort(np.argpartition(speeds, -count)[-count:])


def _whitening(core: Array, diagonal: Array) -> Array:
    """Rows W with W core W' = I, without the directions that are only rounding."""
    scaling = diagonal**-0.5
    values, vectors = np.linalg.eigh(core * scaling * scaling[:, None])
    if not values[0] > -_CLEARLY_NEGATIVE:
        raise Indefinite(-values[0] * diagonal.min())
    kept = values > _NO_PIVOT * len(values)
    return (vectors[:, kept] / np.sqrt(values[kept])).T * scaling


def _nonnegative(residual: Array, scale: float) -> Array:
    # Clipping alone would report no residual for [[1, 2], [2, 1]].
    if not (least := residual.min()) >= -_CLEARLY_NEGATIVE * scale:
        raise Indefinite(min(-least, scale) if math.isfinite(least) else math.inf)
    return np.maximum(residual, 0)
