"""Randomly pivoted Cholesky: Chen, Epperly, Tropp and Webber, arXiv 2207.06503."""

import math
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.linalg import get_lapack_funcs

from stepbench.core.points import Array
from stepbench.core.rounding import in_precision
from stepbench.protocols.curvature import Curved
from stepbench.reference_solvers.second_order.dense import invert_lower

# Fractions of the trace, or of a pivot's own diagonal entry, that rounding can explain.
_EXHAUSTED = 1e-12
_NO_PIVOT = 1e-13
_CLEARLY_NEGATIVE = 1e-6

_FIRST_ROOM = 64


class _Indefinite(Exception):
    """The matrix has a negative eigenvalue, of about the size in `args[0]` or more."""


class Sketch:
    """A factor F of H + shift I, from at most `most` rows of the Hessian H at x.

    F'F is short of that matrix by a semidefinite one whose trace is `residual`. Where H shows a
    negative eigenvalue, the shift is raised and F starts again.
    """

    def __init__(
        self, problem: Curved, x: Array, rng: Generator, most: int, shift: float = 0.0
    ) -> None:
        self._problem, self._x, self._rng, backend = problem, x, rng, problem.backend
        self._most, self._negative = min(most, x.shape[0]), in_precision(_CLEARLY_NEGATIVE, backend)
        self._no_pivot = in_precision(_NO_PIVOT, backend)
        #: How many rows of the Hessian it has asked for.
        self.fetched = 0
        self._rows = backend.xp.empty((0, x.shape[0]), dtype=x.dtype, device=x.device)
        #: The Hessian's, on the host.
        self.diagonal = backend.to_host(problem.hessian_diagonal(x))
        self._begin(shift)

    @property
    def factor(self) -> Array:
        """F, rank x p."""
        return self._rows[: self.rank, :]

    @property
    def is_complete(self) -> bool:
        return self._drawn >= self._most or self.residual <= self._exhausted

    def is_hessian_at(self, x: Array) -> bool:
        """Whether F'F is the Hessian there, but for rounding."""
        return x is self._x and not self.shift and self.residual <= self._exhausted

    def times(self, vector: Array) -> Array:
        return (self.factor @ vector) @ self.factor

    def grow(self, count: int) -> None:
        """Draw `count` pivots at once, in proportion to the residual diagonal."""
        while not self.is_complete:
            try:
                return self._extend(min(count, self._most - self._drawn))
            except _Indefinite as found:
                self._begin(2 * (self.shift + float(found.args[0])))

    def complete(self, count: int) -> Self:
        """Grow to the end, by that many at a time."""
        while not self.is_complete:
            self.grow(count)
        return self

    def _begin(self, shift: float) -> None:
        if not math.isfinite(shift + self.diagonal.sum()):
            raise FloatingPointError("the Hessian is not finite")
        self.shift, self.rank, self._drawn = shift, 0, 0
        self._shifted = self.diagonal + float(shift)
        self._scale = float(np.abs(self._shifted).max())
        try:
            self._leave(self._shifted)
        except _Indefinite as found:
            return self._begin(2 * (shift + float(found.args[0])))
        self._exhausted = in_precision(_EXHAUSTED, self._problem.backend) * self.residual

    def _extend(self, count: int) -> None:
        backend, xp = self._problem.backend, self._problem.backend.xp
        pivots = _draw(self._rng, self._left, count)
        indices, known = backend.asarray(pivots), self.factor
        rows = self._fetch(indices)
        if self.shift:
            own = indices[:, None] == xp.arange(rows.shape[1], device=rows.device)
            rows = rows + self.shift * xp.astype(own, rows.dtype)
        if self.rank:
            rows = rows - xp.take(known, indices, axis=1).T @ known
        core = backend.to_host(xp.take(rows, indices, axis=1))
        new = backend.asarray(self._whitening(core, self._shifted[pivots])) @ rows
        left = self._left - backend.to_host(xp.sum(new * new, axis=0))
        left[pivots] = 0
        self._leave(left)
        self._append(new)
        self._drawn += len(pivots)

    def _fetch(self, indices: Array) -> Array:
        self.fetched += indices.shape[0]
        return self._problem.hessian_rows(self._x, indices)

    def _append(self, new: Array) -> None:
        rank, known = self.rank + new.shape[0], self.factor
        if rank > self._rows.shape[0]:
            shape = min(max(2 * rank, _FIRST_ROOM), self._most), new.shape[1]
            self._rows = self._problem.backend.xp.empty(shape, dtype=new.dtype, device=new.device)
            self._rows[: self.rank, :] = known
        self._rows[self.rank : rank, :], self.rank = new, rank

    def _whitening(self, core: Array, diagonal: Array) -> Array:
        """Rows W with W core W' = I, without the directions that are only rounding."""
        scaling, size = diagonal**-0.5, len(diagonal)
        core = core * scaling * scaling[:, None]
        least = size * self._no_pivot
        upper, order, rank, _ = get_lapack_funcs("pstrf", [core])(core, tol=least)
        rank *= bool(core.diagonal().max() > least)  # LAPACK takes any positive first pivot
        upper, order = np.triu(upper[:rank]), order - 1
        if rank < size:
            rest, beside = order[rank:], upper[:, rank:]
            missed = np.abs(core[rest[:, None], rest] - beside.T @ beside).max()
            if not missed < self._negative and not (value := _least(core)) > -self._negative:
                raise _Indefinite(-value * diagonal.min())
        whitening = np.zeros((rank, size), core.dtype)
        if rank:
            whitening[:, order[:rank]] = invert_lower(upper[:, :rank].T)
        return whitening * scaling

    def _leave(self, diagonal: Array) -> None:
        # Clipping alone would report no residual for [[1, 2], [2, 1]].
        if not (least := diagonal.min()) >= -self._negative * self._scale:
            raise _Indefinite(min(-least, self._scale) if math.isfinite(least) else math.inf)
        self._left = np.maximum(diagonal, 0)
        self.residual = float(self._left.sum())


def _least(symmetric: Array) -> float:
    return float(np.linalg.eigvalsh(symmetric)[0]) if np.isfinite(symmetric).all() else math.nan


def _draw(rng: Generator, weights: Array, count: int) -> Array:
    """Without replacement: the first to ring of exponential clocks with these rates."""
    speeds = weights / rng.standard_exponential(len(weights))
    count = min(count, int(np.count_nonzero(weights)))
    return np.sort(np.argpartition(speeds, -count)[-count:])
