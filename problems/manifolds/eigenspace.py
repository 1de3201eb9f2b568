"""The leading eigenspace of a symmetric matrix, on the Stiefel manifold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import scipy.sparse
from numpy.random import Generator

from stepbench.core.errors import InputError
from stepbench.core.points import Array, DataMatrix
from stepbench.kernels.matrices import Multiplier
from stepbench.options import Count, Natural
from stepbench.problems.inputs import as_matrix, check_size
from stepbench.problems.manifolds.base import MatrixProblem
from stepbench.problems.manifolds.stiefel import Stiefel
from stepbench.problems.memo import AtLastPoint
from stepbench.problems.spectra import orthonormal, symmetric_with
from stepbench.protocols.operations import FREE, Operations

# Up to this order all eigenvalues are computed, in seconds, which gives the optimum.
_LARGEST_SOLVED = 3000
# What rounding to float32 can leave.
_ASYMMETRY = 1e-6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Eigenspace(MatrixProblem):
    """Minimize -tr(X'AX) / 2 over X'X = I."""

    model: ClassVar[str] = "eigenspace"
    has_spurious_minima: ClassVar[bool] = False
    measures_on_backend: ClassVar[bool] = True
    rank: int
    #: The length of an interval that holds 0 and every eigenvalue.
    spread: float

    operations: ClassVar[Operations] = {"rank": FREE}

    @cached_property
    def manifold(self) -> Stiefel:
        return Stiefel(self.backend)

    @cached_property
    def _multiplier(self) -> Multiplier:
        return Multiplier(self.data)

    @cached_property
    def _products(self) -> AtLastPoint:
        """A X and X'AX."""
        times = self._multiplier.times
        return AtLastPoint(lambda x: (image := times(x), x.T @ image), self.backend.xp)

    def start(self, rng: Generator) -> Array:
        return orthonormal(rng, self.data.shape[0], self.rank)

    def objective(self, x: Array) -> float:
        return -float(self.backend.xp.linalg.trace(self._products(x)[1])) / 2

    def gradient(self, x: Array) -> Array:
        return -self._products(x)[0]

    def riemannian_gradient(self, x: Array) -> Array:
        image, rayleigh = self._products(x)
        return x @ rayleigh - image

    def multipliers(self, x: Array) -> Array:
        return self._products(x)[1] * 1.0  # a copy, since the original is kept

    def riemannian_hessian_product(self, x: Array, vector: Array) -> Array:
        rayleigh = self._products(x)[1]
        return self.manifold.tangent(x, vector @ rayleigh - self._multiplier.times(vector))

    def lipschitz(self, x: Array) -> float:
        return self.spread


def eigenspace(data: Any, rank: Count) -> Eigenspace:
    """The `rank` leading eigenvectors of your symmetric matrix, dense or sparse.

    Minimize -tr(X' A X) / 2 over X' X = I, with X of size x rank.
    """
    matrix = as_matrix(data)
    size, columns = matrix.shape
    if size != columns:
        raise InputError(f"data must be square and symmetric, not {size} x {columns}")
    _check_rank(rank, size)
    if not (largest := abs(matrix).max()):
        raise InputError("data is zero, so every point is optimal")
    if (asymmetry := abs(matrix - matrix.T).max()) > _ASYMMETRY * largest:
        raise InputError(f"data must be symmetric, but differs from its transpose by {asymmetry:g}")
    if asymmetry:
        matrix = as_matrix((matrix + matrix.T) / 2)
    if size <= _LARGEST_SOLVED:
        dense = matrix.toarray() if scipy.sparse.issparse(matrix) else matrix
        return _solved(matrix, rank, np.linalg.eigvalsh(dense))
    from scipy.sparse.linalg import eigsh

    probe = np.random.default_rng(0).standard_normal(size)
    (extreme,) = eigsh(matrix, 1, v0=probe, tol=1e-2, return_eigenvectors=False)
    # Rounded, since the field enters the fingerprint.
    return Eigenspace(data=matrix, rank=rank, spread=float(f"{2.04 * abs(extreme):.2e}"))


def eigenspace_synthetic(
    size: Count = 200,
    rank: Count = 5,
    spectrum: Literal["gapped", "power", "even"] = "gapped",
    data_seed: Natural = 0,
) -> Eigenspace:
    """The leading eigenspace of a random matrix with a chosen spectrum.

    Minimize -tr(X' A X) / 2 over X' X = I, with X of size x rank.

    `gapped`: `rank` eigenvalues in [1.5, 2] and the rest in [0, 1]. `power`: 2 / i.
    `even`: evenly spaced in [0, 2], which leaves the smallest gap.
    """
    _check_rank(rank, size)
    check_size("the data", size, size)
    eigenvalues = {
        "gapped": np.append(np.linspace(2, 1.5, rank), np.linspace(1, 0, size - rank)),
        "power": 2 / np.arange(1, size + 1),
        "even": np.linspace(2, 0, size),
    }[spectrum]
    matrix = symmetric_with(eigenvalues, np.random.default_rng(data_seed))
    return _solved(matrix, rank, eigenvalues[::-1])


def _check_rank(rank: int, size: int) -> None:
    if rank >= size:
        raise InputError(f"rank={rank} must be below the order of the matrix, {size}")


def _solved(matrix: DataMatrix, rank: int, ascending: Array) -> Eigenspace:
    spread = float(f"{max(ascending[-1], 0) - min(ascending[0], 0):.6e}")
    optimum = -float(ascending[-rank:].sum()) / 2
    return Eigenspace(data=matrix, rank=rank, spread=spread, optimum=optimum)
