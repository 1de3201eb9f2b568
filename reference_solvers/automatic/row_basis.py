"""The span of some rows of a dense host matrix."""

import math

import numpy as np
from scipy.linalg import blas, lapack

from stepbench.core.points import Array

# A squared distance from the other rows, over the longest row's square, that is only rounding.
_DEPENDENT = 1e-14


def cheap_count(rows: int) -> int:
    """So many rows make a basis for about the cost of a pass over all."""
    return max(24, math.isqrt(8 * rows))


class RowBasis:
    """The independent ones among the chosen rows, by a pivoted Cholesky factor of their Gram."""

    def __init__(self, data: Array, chosen: Array) -> None:
        rows = data[chosen]
        gram = blas.dsyrk(1.0, rows.T, trans=1, lower=1)
        least = _DEPENDENT * gram.diagonal().max()
        lower, order, rank, _ = lapack.dpstrf(gram, tol=least, lower=1, overwrite_a=1)
        self.chosen, self.rank, self._rows = chosen, rank, rows
        self._lower, self._kept = np.asfortranarray(lower[:rank, :rank]), order[:rank] - 1

    @property
    def has_spare_rows(self) -> bool:
        """Whether several rows added nothing, so that the rest of the data will hardly add more."""
        return bool(self.rank <= 0.9 * len(self.chosen))

    def fall(self, since: int) -> float:
        """The last pivot over an earlier one: small if the spectrum is steep."""
        pivots = self._lower.diagonal()
        return float(pivots[-1] / pivots[since]) ** 2

    def shortest(self, products: Array) -> Array:
        """The shortest vector that has these products with the chosen rows."""
        weights = np.zeros(len(self.chosen))
        weights[self._kept] = lapack.dpotrs(self._lower, products[self._kept], lower=1)[0]
        return weights @ self._rows

    def beside(self, vector: Array) -> Array:
        """The part of the vector that is orthogonal to the rows."""
        return vector - self.shortest(self._rows @ vector)

    def orthonormal(self) -> Array:
        """Rows with the same span, which are orthonormal to two digits at the least."""
        rows = self._rows[self._kept].T
        return blas.dtrsm(1.0, self._lower, rows, side=1, lower=1, trans_a=1, overwrite_b=1).T
