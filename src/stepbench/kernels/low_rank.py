"""Leading singular vectors of a data matrix plus a low-rank term, which is never formed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.points import Array, is_sparse
from stepbench.kernels.lobpcg import DIRECT_ORDER, Eigenpairs, leading_eigenpairs
from stepbench.kernels.matrices import Multiplier

# Up to this order, a dense matrix's Gram matrix repays its cost within a few projections.
_GRAM_ORDER = 2048


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Factors T = left @ right.T + weight * X, for one X and many thin pairs.

    X fills the top left corner of T, which may have more rows or columns. All work is done on
    X's shorter side, by an eigenproblem for T T'.
    """

    data: Multiplier
    backend: Backend

    @property
    def _is_tall(self) -> bool:
        return bool(self.data.matrix.shape[0] > self.data.matrix.shape[1])

    @cached_property
    def _wide(self) -> Multiplier:
        return self.data.transposed() if self._is_tall else self.data

    @cached_property
    def _gram(self) -> Array | None:
        matrix = self._wide.matrix
        sparse = is_sparse(matrix)
        if matrix.shape[0] > (DIRECT_ORDER if sparse else _GRAM_ORDER):
            return None
        return (matrix @ matrix.T).toarray() if sparse else matrix @ matrix.T

    def squared_norm(self, extra_rows: Array | None = None) -> float:
        """The squared spectral norm of X, with any `extra_rows` below it."""
        rows, columns = self.data.matrix.shape
        right = self.backend.asarray(np.zeros((columns, 0))) if extra_rows is None else extra_rows.T
        left = self.backend.asarray(np.eye(rows + right.shape[1], right.shape[1], -rows))
        short, long = (right, left) if self._is_tall else (left, right)
        # An eigenvalue is right to the square of its vector's error.
        return float(self._leading(short, long, 1.0, 1, 1e-7, None).values[0])

    def truncate(
        self,
        left: Array,
        right: Array,
        weight: float,
        rank: int,
        accuracy: float = 1e-8,
        basis: Eigenpairs | None = None,
    ) -> tuple[Array, Array, Eigenpairs]:
        """U sqrt(S) and V sqrt(S) of T's truncated SVD, and a `basis` for the next, similar T.

        Each singular triple's residual is within `accuracy` times the largest singular value.
        """
        xp = self.backend.xp
        short, long = (right, left) if self._is_tall else (left, right)
        basis = self._leading(short, long, weight, rank, accuracy, basis)
        vectors = basis.vectors[:, :rank]
        # Signs are LAPACK's whim; fixing them gives every backend the same factors.
        vectors = xp.where(xp.sum(vectors * vectors * vectors, axis=0) < 0, -vectors, vectors)
        rows, columns = self._wide.matrix.shape
        images = (short.T @ vectors).T @ long.T
        images[:, :columns] += self._wide.transposed_times(weight * vectors[:rows, :]).T
        roots = xp.sum(images * images, axis=1) ** 0.25
        images /= xp.where(roots > 0, roots, 1.0)[:, None]
        vectors = vectors * roots
        return (images.T, vectors, basis) if self._is_tall else (vectors, images.T, basis)

    def _leading(
        self,
        short: Array,
        long: Array,
        weight: float,
        rank: int,
        accuracy: float,
        basis: Eigenpairs | None,
    ) -> Eigenpairs:
        wide, gram, (rows, columns) = self._wide, self._gram, self._wide.matrix.shape
        # T T' = short half' + half short' + weight^2 X X'
        half = short @ (long.T @ long / 2)
        if short.shape[1]:
            half[:rows, :] += weight * wide.times(long[:columns, :])

        def apply(vectors: Array) -> Array:
            images = short @ (half.T @ vectors) + half @ (short.T @ vectors)
            top = weight * weight * vectors[:rows, :]
            images[:rows, :] += (
                wide.times(wide.transposed_times(top)) if gram is None else (top.T @ gram).T
            )
            return images

        if gram is None or self.backend.name == "numpy":
            return leading_eigenpairs(self.backend, apply, short.shape[0], rank, accuracy, basis)
        # On a GPU, T T' is quicker to form than `apply` is to launch once.
        xp = self.backend.xp
        whole = xp.concat([short, half], axis=1) @ xp.concat([half, short], axis=1).T
        whole[:rows, :rows] += weight * weight * gram
        return leading_eigenpairs(self.backend, whole, short.shape[0], rank, accuracy, basis)
