"""Low-rank matrix completion, on the manifold of matrices of a fixed rank."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy.sparse
from numpy.random import Generator
from scipy.sparse.linalg import svds

from stepbench.core.backend import NUMPY
from stepbench.core.errors import InputError, Unsupported
from stepbench.core.points import Array, Blocks, Point, is_sparse
from stepbench.kernels.matrices import Multiplier
from stepbench.options import AtLeastOne, Count, Natural, Share
from stepbench.problems.inputs import check_size
from stepbench.problems.manifolds.base import MatrixProblem
from stepbench.problems.manifolds.fixed_rank import FixedRank, Matrix, dense
from stepbench.problems.manifolds.observed import Observed
from stepbench.problems.memo import AtLastPoint
from stepbench.problems.spectra import orthonormal
from stepbench.protocols.operations import FREE, HIDDEN, Operations

# One full SVD of this many entries takes minutes.
_MOST_DENSE_ENTRIES = 10**8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Completion(MatrixProblem):
    """Minimize |X - data|^2 / (2 p) over the observed entries, whose share is p."""

    model: ClassVar[str] = "completion"
    rank: int
    share: float
    planted: Blocks
    optimum: float | None = 0.0

    operations: ClassVar[Operations] = {"rank": FREE, "share": FREE, "planted": HIDDEN}

    @cached_property
    def manifold(self) -> FixedRank:
        return FixedRank(self.backend, self.data.shape[0], self.rank)

    @cached_property
    def _residual(self) -> AtLastPoint:
        """The residual's entries, and a multiplier by it."""
        observed = Observed(self.data, self.backend)

        def evaluate(x: Point) -> tuple[Array, Multiplier]:
            return observed.fill(x[0] * x[1], x[2], less_data=True), observed.multiplier

        return AtLastPoint(evaluate, self.backend.xp)

    @cached_property
    def _spectral_start(self) -> Blocks:
        probe = np.random.default_rng(0).standard_normal(min(self.data.shape))
        U, s, Vt = svds(self.data / self.share, self.rank, v0=probe)
        return Blocks(self.manifold.project((U, s, Vt.T)))

    def start(self, rng: Generator) -> Blocks:
        """The truncated SVD of the observed entries over p, for every seed."""
        return self._spectral_start.copy()

    def objective(self, x: Point) -> float:
        if len(x) == 1:
            return self.share * float(self.backend.xp.sum(self.gradient(x)[0] ** 2)) / 2
        entries = self._residual(x)[0]
        return float(entries @ entries) / (2 * self.share)

    def riemannian_gradient(self, x: Point) -> Array:
        residual = self._residual(x)[1]
        products = residual.times(x[2]), residual.transposed_times(x[0])
        return self.manifold.from_products(x, *products) / self.share

    @cached_property
    def _change(self) -> Observed:
        return Observed(self.data, self.backend)

    def riemannian_hessian_product(self, x: Point, vector: Array) -> Array:
        manifold, residual, (U, s, V) = self.manifold, self._residual(x)[1], x
        self._change.fill(*manifold.factors(x, vector))
        change, (core, Up, Vp) = self._change.multiplier, manifold.split(vector)
        flat = manifold.from_products(x, change.times(V), change.transposed_times(U))
        curved = [0 * core, residual.times(Vp) / s, residual.transposed_times(Up) / s]
        return (flat + manifold.tangent(x, self.backend.xp.concat(curved))) / self.share

    @cached_property
    def _dense_data(self) -> tuple[Array, Array]:
        if math.prod(self.data.shape) > _MOST_DENSE_ENTRIES:
            raise Unsupported(
                f"needs dense matrices; their limit is {_MOST_DENSE_ENTRIES:,} entries"
            )
        data = self.data.toarray() if is_sparse(self.data) else self.data
        return data, self.backend.xp.astype(data != 0, data.dtype) / self.share

    def gradient(self, x: Point) -> Matrix:
        """The Euclidean gradient, which is dense."""
        data, weights = self._dense_data
        return Matrix([weights * (dense(x) - data)])

    def lipschitz(self, x: Point) -> float:
        return 1 / self.share

    def measure(self, x: Point) -> dict[str, float]:
        (U, s, V), (U0, s0, V0) = x, self.planted
        left, right = np.hstack([U * s, -U0 * s0]), np.hstack([V, V0])
        error = np.linalg.norm(left @ np.linalg.qr(right).R.T)
        return super().measure(x) | {"relative_error": float(error / np.linalg.norm(s0))}


def completion(
    rows: Count = 200,
    columns: Count = 200,
    rank: Count = 5,
    observed: Share = 0.3,
    conditioning: AtLeastOne = 2.0,
    data_seed: Natural = 0,
) -> Completion:
    """Recover a planted low-rank matrix from the share `observed` of its entries.

    Minimize the sum of (X_ij - M_ij)^2 / (2 `observed`) over the observed entries of M, among
    matrices X of that `rank`.

    Its singular values are evenly spaced from `conditioning` to 1.
    """
    if rank >= min(rows, columns):
        raise InputError(f"rank={rank} must be below both sides of the {rows} x {columns} matrix")
    count, freedom = round(observed * rows * columns), rank * (rows + columns - rank)
    check_size("the observations", count)
    if count < freedom:
        raise InputError(f"{count:,} observed entries cannot fix {freedom:,} degrees of freedom")
    rng = np.random.default_rng(data_seed)
    U, V = orthonormal(rng, rows, rank), orthonormal(rng, columns, rank)
    return observe(Blocks([U, np.linspace(conditioning, 1, rank), V]), count, rng)


def observe(planted: Blocks, count: int, rng: Generator) -> Completion:
    """The problem of recovering U diag(s) V' from `count` random entries."""
    U, s, V = planted
    rows, columns = len(U), len(V)
    places = np.divmod(rng.choice(rows * columns, count, replace=False, shuffle=False), columns)
    data = scipy.sparse.csr_array((np.ones(count), places), shape=(rows, columns))
    data.data = Observed(data, NUMPY).fill(U * s, V)
    return Completion(data=data, rank=len(s), share=count / (rows * columns), planted=planted)
