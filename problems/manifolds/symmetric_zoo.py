"""A problem with a closed-form optimum on each manifold of symmetric matrices."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, TypeAlias

import msgspec
import numpy as np
from numpy.random import Generator

from stepbench.core.errors import InputError
from stepbench.core.points import Array
from stepbench.options import Count, Natural
from stepbench.problems.manifolds.base import MatrixProblem
from stepbench.problems.manifolds.symmetric import (
    FactoredSemidefinite,
    FixedSpectrum,
    PositiveDefinite,
    symmetric_part,
)
from stepbench.problems.spectra import symmetric_with

Order: TypeAlias = Annotated[int, msgspec.Meta(ge=2, le=20_000)]
Conditioning: TypeAlias = Annotated[float, msgspec.Meta(gt=1, le=1e12)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Precision(MatrixProblem):
    """f = tr(S X) - log det X, where S is `data`."""

    model: ClassVar[str] = "precision"

    @cached_property
    def manifold(self) -> PositiveDefinite:
        return PositiveDefinite(self.backend)

    def start(self, rng: Generator) -> Array:
        return np.eye(self.data.shape[0])

    def objective(self, x: Array) -> float:
        xp = self.backend.xp
        return float(xp.sum(self.data * x) - xp.linalg.slogdet(x)[1])

    def riemannian_gradient(self, x: Array) -> Array:
        return self._whitened(x) - self.backend.xp.eye(x.shape[0], dtype=x.dtype, device=x.device)

    def lipschitz(self, x: Array) -> float:
        return max(1.0, float(self.backend.xp.linalg.eigvalsh(self._whitened(x))[-1]))

    def measure(self, x: Array) -> dict[str, float]:
        try:
            return super().measure(x)
        except np.linalg.LinAlgError:  # no Cholesky factor, and so no gradient
            return {"objective": self.objective(x), "stationarity": math.nan, "infeasibility": 1.0}

    def _whitened(self, x: Array) -> Array:
        root = self.backend.xp.linalg.cholesky(x)
        return symmetric_part(root.T @ self.data @ root)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NearestSemidefinite(MatrixProblem):
    """f = |Y Y' - C|^2 / 2, where C is `data`."""

    model: ClassVar[str] = "nearest-psd"
    rank: int

    @cached_property
    def manifold(self) -> FactoredSemidefinite:
        return FactoredSemidefinite(self.backend)

    def start(self, rng: Generator) -> Array:
        size = self.data.shape[0]
        return rng.standard_normal((size, self.rank)) / math.sqrt(size)

    def objective(self, x: Array) -> float:
        return float(self.backend.xp.sum((x @ x.T - self.data) ** 2)) / 2

    def gradient(self, x: Array) -> Array:
        return 2 * (x @ (x.T @ x) - self.data @ x)

    riemannian_gradient = gradient

    def lipschitz(self, x: Array) -> float:
        """The data's eigenvalues lie in [-1, 2], so |Y|^2 ends at 2."""
        return 6 * max(2.0, float(self.backend.xp.linalg.eigvalsh(x.T @ x)[-1])) + 2


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NearestIsospectral(MatrixProblem):
    """f = |X - C|^2 / 2, where C is `data` and X has these `eigenvalues`."""

    model: ClassVar[str] = "nearest-isospectral"
    eigenvalues: Array

    @cached_property
    def manifold(self) -> FixedSpectrum:
        return FixedSpectrum(self.backend, self.eigenvalues)

    def start(self, rng: Generator) -> Array:
        return symmetric_with(self.eigenvalues, rng)

    def objective(self, x: Array) -> float:
        return float(self.backend.xp.sum((x - self.data) ** 2)) / 2

    def riemannian_gradient(self, x: Array) -> Array:
        product = x @ self.data
        return product - product.T

    def lipschitz(self, x: Array) -> float:
        """The spectra span 1 and 2, and a commutator with each stretches by at most its span."""
        return 2.0


def precision(
    size: Order = 20, conditioning: Conditioning = 4.0, data_seed: Natural = 0
) -> Precision:
    """A Gaussian's precision matrix, among the positive definite ones.

    Minimize tr(S X) - log det X, for a random covariance S of that `conditioning`.
    """
    eigenvalues = np.linspace(conditioning**-0.5, conditioning**0.5, size)
    data = symmetric_with(eigenvalues, np.random.default_rng(data_seed))
    return Precision(data=data, optimum=size + float(np.log(eigenvalues).sum()))


def nearest_psd(size: Order = 50, rank: Count = 3, data_seed: Natural = 0) -> NearestSemidefinite:
    """The nearest positive semidefinite matrix of a fixed rank.

    Minimize |Y Y' - C|^2 / 2 over Y of size x rank, for a random symmetric C.
    """
    if rank >= size:
        raise InputError(f"rank={rank} must be below size={size}")
    rest = np.linspace(1, -1, size - rank)
    data = symmetric_with(
        np.append(np.linspace(2, 1.5, rank), rest), np.random.default_rng(data_seed)
    )
    return NearestSemidefinite(data=data, rank=rank, optimum=float(rest @ rest) / 2)


def nearest_isospectral(size: Order = 5, data_seed: Natural = 0) -> NearestIsospectral:
    """The nearest symmetric matrix with a fixed spectrum.

    Minimize |X - C|^2 / 2 over the rotations X = Q D Q' of a diagonal D, for a random symmetric C.
    """
    own, theirs = np.linspace(1, 2, size), np.linspace(-1, 1, size)
    data = symmetric_with(theirs, np.random.default_rng(data_seed))
    optimum = float(np.sum((own - theirs) ** 2)) / 2
    return NearestIsospectral(data=data, eigenvalues=own, optimum=optimum)
