"""Consistent linear least squares, with a chosen spectrum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.random import Generator

from stepbench.core.errors import InputError
from stepbench.core.points import Array
from stepbench.options import AtLeastOne, Count, Natural
from stepbench.problems.inputs import check_size
from stepbench.problems.memo import AtLastPoint
from stepbench.problems.smooth.vector import CurvedProblem
from stepbench.problems.spectra import orthonormal
from stepbench.protocols.operations import FREE, Operations


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LeastSquares(CurvedProblem):
    """f = |A x - b|^2 / 2, where A is `data`, |A| = 1 and b is in its range."""

    model: ClassVar[str] = "least-squares"
    measures_on_backend: ClassVar[bool] = True
    data: Array
    response: Array
    optimum: float | None = 0.0
    iterations: int = 300
    target: float = 1e-10

    operations: ClassVar[Operations] = {"model": FREE, "row_count": FREE}

    @property
    def row_count(self) -> int:
        return int(self.data.shape[0])

    def details(self) -> dict[str, Any]:
        return {"shape": self.data.shape}

    def start(self, rng: Generator) -> Array:
        return np.zeros(self.size)

    @cached_property
    def _residual(self) -> AtLastPoint:
        data, response = self.data, self.response
        return AtLastPoint(lambda x: data @ x - response, self.backend.xp)

    def objective(self, x: Array) -> float:
        residual = self._residual(x)
        return float(residual @ residual) / 2

    def gradient(self, x: Array) -> Array:
        return self._residual(x) @ self.data

    def lipschitz(self, x: Array) -> float:
        return 1.0

    def hessian_product(self, x: Array, vector: Array) -> Array:
        return (vector @ self.data.T) @ self.data

    def hessian_rows(self, x: Array, indices: Array) -> Array:
        return self.backend.xp.take(self.data, indices, axis=1).T @ self.data

    def hessian_diagonal(self, x: Array) -> Array:
        xp = self.backend.xp
        if xp is np:  # one pass, and no temporary of the data's size
            return np.einsum("ij,ij->j", self.data, self.data)
        return xp.vecdot(self.data, self.data, axis=-2)


def least_squares(
    samples: Count = 200,
    features: Count = 500,
    spectrum: Literal["geometric", "cluster", "power", "even"] = "geometric",
    rank: Count = 20,
    conditioning: AtLeastOne = 1e6,
    data_seed: Natural = 0,
) -> LeastSquares:
    """Linear least squares with an exact solution, and a Hessian whose spectrum you choose.

    Minimize |A x - b|^2 / 2, where |A| = 1 and b is in the range of A.

    The nonzero eigenvalues fall from 1 to 1/`conditioning`. `geometric`: there are `rank`
    of them. The other spectra have one per sample or feature, whichever are fewer. `cluster`:
    `rank` fall geometrically, and the rest equal the last. `power`: a power law. `even`: evenly
    spaced. The singular vectors and the solution are random.
    """
    check_size("the data", samples, features)
    count, least = min(samples, features), 1 / conditioning
    if spectrum in ("geometric", "cluster") and rank > count:
        raise InputError(f"rank={rank} exceeds the smaller side of the {samples} x {features} data")
    if spectrum == "power":
        eigenvalues = least ** (np.log(np.arange(1, count + 1)) / np.log(max(count, 2)))
    elif spectrum == "even":
        eigenvalues = np.linspace(1, least, count)
    else:
        tail = np.full(count - rank if spectrum == "cluster" else 0, least)
        eigenvalues = np.concatenate([np.geomspace(1, least, rank), tail])
    rng = np.random.default_rng(data_seed)
    left, right = (orthonormal(rng, side, len(eigenvalues)) for side in (samples, features))
    data = (left * np.sqrt(eigenvalues)) @ right.T
    return LeastSquares(size=features, data=data, response=data @ rng.standard_normal(features))
