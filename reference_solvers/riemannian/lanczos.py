import math
from typing import Any

import numpy as np
import scipy.sparse
from numpy.random import Generator

from stepbench.core.backend import compiled_on_host
from stepbench.core.points import Array, DataMatrix
from stepbench.core.solvers import declare
from stepbench.options import Count
from stepbench.protocols.problem import Points


@declare(models=["eigenspace"])
def lanczos(problem: Any, x: Array, rng: Generator, *, products: Count | None = None) -> Points:
    """Lanczos's method with thick restarts (Wu and Simon), for an eigenspace.

    An iteration extends a Krylov basis, and yields the best subspace within it. The basis grows
    from the sum of the start's columns, so the first points can be worse than a good start. A
    repeated eigenvalue is found one copy at a time.

    Parameters
    ----------
    products : int, optional
        The vectors that an iteration adds. By default half the rank, and at least 10.

    References
    ----------
    Wu and Simon, "Thick-Restart Lanczos Method for Large Symmetric Eigenvalue Problems", SIAM J.
    Matrix Anal. Appl. 22(2), 2000.
    """
    size, rank = x.shape
    products = products or max(10, rank // 2)
    most_kept = 2 * rank + products
    basis = KrylovBasis(problem, problem.data, x, rng, min(most_kept + products, size))
    basis.extend(rank)
    while True:
        basis.extend(products)
        residuals = basis.restart(most_kept)
        yield basis.vectors[:rank, :].T
        if len(residuals) == size:
            return
        # One Krylov space holds one eigenvector of each eigenvalue: look for others in a new one.
        if residuals[: rank + 1].max() <= basis.rounding:
            basis.branch_off(rank)


class KrylovBasis:
    """Orthonormal rows V, and on the host the lower triangle of V A V'.

    Row `_count` is the next to be multiplied.
    """

    def __init__(
        self, problem: Any, matrix: DataMatrix, x: Array, rng: Generator, capacity: int
    ) -> None:
        self._backend, self._rng, xp = problem.backend, rng, problem.backend.xp
        self._matrix, self._norm = matrix, problem.lipschitz(x)
        self.rounding = 10 * self._backend.epsilon * self._norm
        self.vectors = xp.empty((capacity + 1, x.shape[0]), dtype=x.dtype, device=x.device)
        self.vectors[0, :] = xp.sum(x, axis=1) / math.sqrt(x.shape[1])
        self._projected = np.zeros((capacity + 1, capacity + 1), self._backend.dtype)
        self._count = 0
        self._append = compiled_on_host(_append_on_host) if xp is np else _append

    def extend(self, products: int) -> None:
        vectors, projected, first = self.vectors, self._projected, self._count
        self._count = min(first + products, vectors.shape[1])
        for j in range(first, self._count):
            image = _product(self._matrix, vectors[j, :])
            coupled = j - 1 if j > first else 0
            projected[j, j], length = self._append(vectors, image, self._norm, coupled, j)
            if length > self.rounding:
                projected[j + 1, j] = length
            elif j + 1 < vectors.shape[1]:
                self._draw(j + 1)

    def restart(self, most: int) -> Array:
        """Turn the basis into its leading Ritz vectors, and return their residuals' lengths."""
        vectors, projected, count = self.vectors, self._projected, self._count
        kept = count if count == vectors.shape[1] else min(most, count)
        values, mix = np.linalg.eigh(projected[:count, :count])
        values, mix = values[::-1][:kept], mix[:, ::-1][:, :kept]
        mix = mix * np.copysign(1, mix.sum(axis=0))  # the same signs on every backend
        coupling = projected[count, :count] @ mix
        vectors[:kept, :] = self._backend.asarray(mix.T) @ vectors[:count, :]
        vectors[kept, :], self._count = vectors[count, :], kept
        projected[...] = 0
        projected[range(kept), range(kept)], projected[kept, :kept] = values, coupling
        return np.abs(coupling)

    def branch_off(self, converged: int) -> None:
        """Keep only the first Ritz vectors, and go on from a random vector."""
        self._projected[converged:] = 0
        self._count = converged
        self._draw(converged)

    def _draw(self, row: int) -> None:
        known = self.vectors[:row, :]
        vector = self._backend.asarray(self._rng.standard_normal(known.shape[1]))
        for _ in range(2):
            vector -= (known @ vector) @ known
        self.vectors[row, :] = vector / (vector @ vector) ** 0.5


def _append(V: Array, image: Array, norm: float, coupled: int, j: int) -> tuple[float, float]:
    """Make row j + 1 of V from the `image` A V[j]. Returns V[j] A V[j], and what length was left.

    The recurrence on the rows from `coupled` on removes all but rounding, so one pass over the
    whole basis is enough.
    """
    image /= norm  # or its square could leave the range
    overlaps = V[coupled : j + 1, :] @ image
    image -= overlaps @ V[coupled : j + 1, :]
    image -= (V[: j + 1, :] @ image) @ V[: j + 1, :]
    length = math.sqrt(float(image @ image))
    V[j + 1, :] = image / (length or 1.0)
    return float(overlaps[-1]) * norm, length * norm


def _append_on_host(
    V: Array, image: Array, norm: float, coupled: int, j: int
) -> tuple[float, float]:
    """The same in one call: on a small matrix, ten calls of NumPy take longer than the product."""
    new, diagonal, squared = V[j + 1], 0.0, 0.0
    for i in range(len(new)):
        new[i] = image[i] / norm
    for first in (coupled, 0):
        for k in range(first, j + 1):
            row, overlap = V[k], new.dtype.type(0)
            for i in range(len(new)):
                overlap += row[i] * new[i]
            for i in range(len(new)):
                new[i] -= overlap * row[i]
        diagonal += overlap
    for i in range(len(new)):
        squared += new[i] * new[i]
    if squared > 0:
        new *= 1 / math.sqrt(squared)
    return diagonal * norm, math.sqrt(squared) * norm


def _product(matrix: DataMatrix, vector: Array) -> Array:
    # SciPy's BLAS has this product too, but its threads and NumPy's fight over the cores.
    if scipy.sparse.issparse(matrix):
        # Unsigned indices spare numba its checks for negative ones.
        indices = (part.view(f"u{part.itemsize}") for part in (matrix.indptr, matrix.indices))
        return compiled_on_host(_from_nonzeros)(*indices, matrix.data, vector)
    if not isinstance(matrix, np.ndarray):
        return matrix @ vector
    return compiled_on_host(_from_one_triangle)(matrix, vector.astype(matrix.dtype, copy=False))


def _from_nonzeros(starts: Array, columns: Array, values: Array, v: Array) -> Array:
    """A v for A in CSR."""
    image = np.empty_like(v)
    for i in range(len(v)):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * v[columns[k]]
        image[i] = total
    return image


def _from_one_triangle(A: Array, v: Array) -> Array:
    """A v for a symmetric A, four rows at a time. Reading A is what takes the time."""
    image, whole = np.zeros_like(v), len(v) - len(v) % 4
    for i in range(0, whole, 4):
        A0, A1, A2, A3 = A[i], A[i + 1], A[i + 2], A[i + 3]
        v0, v1, v2, v3 = v[i], v[i + 1], v[i + 2], v[i + 3]
        s0 = s1 = s2 = s3 = image[i]  # still zero
        for j in range(i):
            a0, a1, a2, a3, vj = A0[j], A1[j], A2[j], A3[j], v[j]
            s0, s1, s2, s3 = s0 + a0 * vj, s1 + a1 * vj, s2 + a2 * vj, s3 + a3 * vj
            image[j] += a0 * v0 + a1 * v1 + a2 * v2 + a3 * v3
        for j, total in enumerate((s0, s1, s2, s3), i):
            image[j] = total + A0[j] * v0 + A1[j] * v1 + A2[j] * v2 + A3[j] * v3
    for i in range(whole, len(v)):
        for j in range(len(v)):
            image[i] += A[i, j] * v[j]
        for j in range(whole):
            image[j] += A[i, j] * v[i]
    return image
