"""Ridge logistic regression on dense host data, in few passes."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import blas, lapack

from stepbench.core.points import Array
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.automatic.passes import (
    sample_rows,
    seconds_of_pass,
    seconds_to_factor,
    there_and_back,
)
from stepbench.reference_solvers.automatic.row_basis import RowBasis, cheap_count

_PAIRS, _ARMIJO = 20, 1e-4
# Samples miss rare features and huge rows. That shows in many points, or in many steps that fail,
# and the rest is then left to Newton's method.
_MOST_POINTS, _MOST_FAILURES, _MOST_PASSES = 18, 6, 300
# A Hessian takes so many rows for each feature, and so many more.
_ROWS_PER_FEATURE, _SPARE_ROWS = 12, 1000
# A share of its diagonal that covers the rounding of float32.
_DAMPING = 3e-6
# A step that gains less than this share of the one before shows that the Hessian is still good.
_FAST = 0.02
# The share of the value below which a gain cannot be seen.
_UNSEEN = 1e-13
# Tall data is first fitted on one row in so many, until a step gains this share of the value.
_THINNING, _ROUGHLY = 8, 3e-3


def sampled_newton(problem: Any, x: Array, rng: Generator) -> Points:
    """L-BFGS that starts from the inverse of a sampled Hessian, once that is worth its cost.

    The Hessian is renewed whenever slow passes have cost as much as it does. From zero, data of
    low rank is fitted in the span of its rows, and tall data first on a sample of them.

    References
    ----------
    Byrd, Chin, Neveitt and Nocedal, "On the Use of Stochastic Hessian Information in Optimization
    Methods for Machine Learning", SIAM J. Optim. 21(3), 2011.
    """
    A, labels = np.ascontiguousarray(problem.data), problem.labels / problem.components
    rows = len(A)
    if not x.any() and not _is_tall(A.shape) and 2 * (count := cheap_count(rows)) <= min(A.shape):
        basis = RowBasis(A, rng.integers(rows // count, size=count) * count + np.arange(count))
        if basis.rank and basis.has_spare_rows:
            axes = basis.orthonormal()
            fit = _Fit(A @ axes.T, labels, problem.ridge, np.zeros(basis.rank), rng)
            yield from (point @ axes for point in fit.points())
            return
    yield from _Fit(A, labels, problem.ridge, x, rng).points()


def price_of_hessian(rows: int, columns: int) -> float:
    """In passes over the data. It is formed and factored in float32."""
    seconds = seconds_to_factor(columns, _rows_in_hessian(rows, columns)) / 2
    return seconds / seconds_of_pass(rows, columns)


def _rows_in_hessian(rows: int, columns: int) -> int:
    return min(rows, _ROWS_PER_FEATURE * columns + _SPARE_ROWS)


def _is_tall(shape: tuple[int, ...]) -> bool:
    """Whether a sample of the rows tells much about the fit to all."""
    return shape[0] >= _THINNING * max(_ROWS_PER_FEATURE * shape[1], _SPARE_ROWS)


class _Fit:
    """Minimizes the sum of |label| log(1 + exp(-sign(label) a'x)), plus the ridge."""

    def __init__(self, A: Array, labels: Array, ridge: float, x: Array, rng: Generator) -> None:
        self._A, self._labels, self._ridge = A, labels, ridge
        self._curvatures, self._failures = np.empty(len(A)), 0
        self._pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_PAIRS)
        self._lower: Array | None = None
        self._sampled = _rows_in_hessian(*A.shape)
        if _is_tall(A.shape) and not x.any():
            count = len(A) // _THINNING
            chosen = _THINNING * np.arange(count) + rng.integers(_THINNING, size=count)
            rough = _Fit(A.take(chosen, axis=0), _THINNING * labels[chosen], ridge, x, rng)
            if any(gain < _ROUGHLY * rough.value for gain in rough.gains()):
                self._move(rough.x)
                if self.value < math.log(2) * np.abs(labels).sum():  # the value at zero
                    self._lower, self._pairs = rough._lower, rough._pairs
                    return
        self._move(x)

    def points(self) -> Points:
        """A point for each threefold fall in the gains, or every few steps."""
        last, since, count = math.inf, 0, 0
        most_steps = max(4, price_of_hessian(*self._A.shape) / 6)
        for gain in self.gains():
            if (since := since + 1) >= most_steps or gain < last / 3:
                last, since = gain, 0
                yield self.x
                if (count := count + 1) == _MOST_POINTS:
                    return
        if since:
            yield self.x

    def gains(self) -> Iterator[float]:
        """Take steps, and yield by how much each lowered the value."""
        price = price_of_hessian(*self._A.shape)
        passes, gain, before = int(self._lower is None), math.inf, math.inf
        for _ in range(_MOST_PASSES):
            if passes >= price and gain >= _FAST * before:
                self._renew()
                passes = 0
            value = self.value
            if not self._search(self._direction()):
                return
            passes, before, gain = passes + 1, gain, value - self.value
            yield gain

    def _move(self, x: Array) -> None:
        loss, slope = there_and_back(self._A, x, self._labels, self._curvatures)
        self.x, self.value = x, loss + self._ridge / 2 * float(x @ x)
        self._gradient = slope + self._ridge * x

    def _renew(self) -> None:
        rows = np.empty((self._sampled, self._A.shape[1]), np.float32)
        share = self._curvatures.sum() / self._sampled
        if len(rows) == len(self._A):  # all are taken, but for those that hardly count
            share /= 4
        count = sample_rows(self._A, self._curvatures, share, rows)
        hessian = blas.ssyrk(1.0, rows[: max(count, 1)].T, lower=1)
        diagonal = hessian.T.reshape(-1)[:: len(hessian) + 1]
        diagonal += _DAMPING * diagonal + self._ridge
        lower, failed = lapack.spotrf(hessian, lower=1, clean=0, overwrite_a=1)
        if count and not failed:
            self._lower = lower
            self._pairs.clear()

    def _direction(self) -> Array:
        vector, weights = -self._gradient, []
        for step, change, curvature in reversed(self._pairs):
            weights.append(float(step @ vector) / curvature)
            vector = blas.daxpy(change, vector, a=-weights[-1])
        if self._lower is not None:
            half = blas.strsv(self._lower, vector, lower=1)
            vector = blas.strsv(self._lower, half, lower=1, trans=1).astype(float)
        elif self._pairs:
            _, change, curvature = self._pairs[-1]
            vector *= curvature / (change @ change)
        else:
            vector *= self.value / (vector @ vector or 1.0)
        for step, change, curvature in self._pairs:
            vector = blas.daxpy(step, vector, a=weights.pop() - float(change @ vector) / curvature)
        return vector

    def _search(self, step: Array) -> bool:
        """Shorten the step until Armijo's condition holds. False if it gives up."""
        x, value, gradient = self.x, self.value, self._gradient
        while self._failures < _MOST_FAILURES:
            if not _UNSEEN * value < (promised := -float(gradient @ step)) < math.inf:
                break
            self._move(x + step)
            if self.value <= value - _ARMIJO * promised:
                change = self._gradient - gradient
                if (curvature := float(step @ change)) > 0:
                    self._pairs.append((step, change, curvature))
                return True
            self._failures += 1
            step = step * max(0.1, promised / (self.value - value + promised) / 2)
        self.x, self.value, self._gradient = x, value, gradient
        return False
