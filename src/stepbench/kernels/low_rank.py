"""Leading singular vectors of a data matrix plus a low-rank term, which is never formed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.points import Array, is_sparse
from stepbench.core.rounding import in_precision
from stepbench.kernels.matrices import Multiplier

# Up to this order, solving an eigenproblem outright is cheaper than iterating.
_DIRECT_ORDER = 96
# Up to this order, a dense matrix's Gram matrix repays its cost within a few projections.
_GRAM_ORDER = 2048
# Vectors beyond the wanted ones make a small gap at the cut harmless.
_SPARE_VECTORS = 3
_MOST_ITERATIONS = 300
_ROUNDING = 1e-13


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
        if matrix.shape[0] > (_DIRECT_ORDER if sparse else _GRAM_ORDER):
            return None
        return (matrix @ matrix.T).toarray() if sparse else matrix @ matrix.T

    def squared_norm(self, extra_rows: Array | None = None) -> float:
        """The squared spectral norm of X, with any `extra_rows` below it."""
        rows, columns = self.data.matrix.shape
        right = self.backend.asarray(np.zeros((columns, 0))) if extra_rows is None else extra_rows.T
        left = self.backend.asarray(np.eye(rows + right.shape[1], right.shape[1], -rows))
        short, long = (right, left) if self._is_tall else (left, right)
        # An eigenvalue is right to the square of its vector's error.
        return float(self._leading(short, long, 1.0, 1, 1e-7, None)[0][0])

    def truncate(
        self,
        left: Array,
        right: Array,
        weight: float,
        rank: int,
        accuracy: float = 1e-8,
        basis: Array | None = None,
    ) -> tuple[Array, Array, Array]:
        """U sqrt(S) and V sqrt(S) of T's truncated SVD, and a `basis` for the next, similar T.

        Each singular triple's residual is within `accuracy` times the largest singular value.
        """
        xp = self.backend.xp
        short, long = (right, left) if self._is_tall else (left, right)
        _, basis = self._leading(short, long, weight, rank, accuracy, basis)
        vectors = basis[:, :rank]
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
        basis: Array | None,
    ) -> tuple[Array, Array]:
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

        return _leading_eigenpairs(self.backend, apply, short.shape[0], rank, accuracy, basis)


def _leading_eigenpairs(
    backend: Backend,
    apply: Callable[[Array], Array],
    order: int,
    count: int,
    accuracy: float,
    basis: Array | None,
) -> tuple[Array, Array]:
    """Knyazev's LOBPCG for a semidefinite operator, largest first, with some spare pairs.

    SciPy's stays on the host, and breaks down on the rank-deficient blocks of a warm start.
    """
    xp, width = backend.xp, min(count + _SPARE_VECTORS, order)

    def best_within(space: Array, images: Array) -> tuple[Array, Array, Array]:
        if not xp.all(xp.isfinite(small := space.T @ images)):
            raise FloatingPointError("the matrix to project is not finite")
        values, mix = xp.linalg.eigh(small)
        mix = xp.flip(mix[:, -width:], axis=1)
        return xp.flip(values[-width:]), space @ mix, images @ mix

    if order <= max(_DIRECT_ORDER, 4 * width):
        identity = backend.asarray(np.eye(order))
        return best_within(identity, apply(identity))[:2]
    if basis is None:
        basis = backend.asarray(np.random.default_rng(0).normal(size=(order, width)))
    basis = xp.linalg.qr(basis)[0]
    values, basis, images = best_within(basis, apply(basis))
    residuals = images - basis * values
    earlier: list[Array] = []
    rounding = in_precision(_ROUNDING, backend)
    for _ in range(_MOST_ITERATIONS):  # at least one, or a warm start would stall at `accuracy`
        fresh = xp.linalg.qr(xp.concat([basis, residuals, *earlier], axis=1))[0][:, width:]
        earlier = [basis]
        values, basis, images = best_within(
            xp.concat([basis, fresh], axis=1), xp.concat([images, apply(fresh)], axis=1)
        )
        residuals = images - basis * values
        allowed = accuracy * xp.sqrt(xp.abs(values[0] * values)) + rounding * values[0]
        if bool(xp.all((xp.sqrt(xp.sum(residuals * residuals, axis=0)) <= allowed)[:count])):
            break
    return values, basis
