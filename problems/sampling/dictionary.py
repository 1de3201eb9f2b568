"""Dictionary learning from a stream: each component is a batch of data to be coded."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array, Blocks, Point, Scalar, arrays_of, map_point, norm
from stepbench.problems.factorization.contractions import khatri_rao
from stepbench.problems.sampling.codes import best_codes
from stepbench.problems.sampling.finite_sum import FiniteSum, effective_bound
from stepbench.protocols.operations import FREE, Operations


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dictionary(FiniteSum):
    """f_v = min over H >= 0 of |X_v - D H|^2 / 2 + sparsity * sum(H).

    The point holds one factor per mode of `shape`, as a plain array if there is one mode. Atom j,
    a column of D, is the outer product of their j-th columns, each nonnegative with norm <= 1.
    `data` has a row per sample; component v holds rows first_rows[v] to first_rows[v + 1].
    """

    data: Array
    first_rows: tuple[int, ...]
    shape: tuple[int, ...]
    rank: int
    sparsity: float = 0.0
    target: float = 1e-2

    operations: ClassVar[Operations] = dict.fromkeys(
        ["factor_quadratic", "rank", "noisy_values"], FREE
    )
    noisy_values: ClassVar[bool] = True
    measures_on_backend: ClassVar[bool] = True

    def details(self) -> dict[str, Any]:
        return super().details() | {"shape": self.data.shape}

    def start(self, rng: Generator) -> Point:
        factors = [rng.random((size, self.rank)) for size in self.shape]
        units = Blocks([factor / np.linalg.norm(factor, axis=0) for factor in factors])
        return units if len(units) > 1 else units[0]

    @property
    def trivial_objective(self) -> float:
        return float(self.backend.xp.sum(self.data**2)) / 2 / self.components

    def project(self, x: Point) -> Point:
        xp = self.backend.xp

        def project_columns(factor: Array) -> Array:
            clipped = xp.maximum(factor, 0.0)
            return clipped / xp.maximum(xp.sqrt(xp.sum(clipped**2, axis=0)), 1.0)

        return map_point(project_columns, x)

    def component_surrogate(self, x: Point, component: int) -> tuple[Array, Array]:
        rows = self._rows(component)
        codes = self._code(rows, khatri_rao(arrays_of(x), self.backend.xp).T)
        return codes.T @ codes, rows.T @ codes

    def factor_quadratic(self, x: Point, index: int, A: Array, B: Array) -> tuple[Array, Array]:
        xp, factors = self.backend.xp, arrays_of(x)
        others = factors[:index] + factors[index + 1 :]
        if not others:
            return A, B
        unfolded = xp.moveaxis(xp.reshape(B, (*self.shape, self.rank)), index, 0)
        unfolded = xp.reshape(unfolded, (self.shape[index], -1, self.rank))
        gram = A * math.prod(factor.T @ factor for factor in others)
        return gram, xp.sum(unfolded * khatri_rao(others, xp).T, axis=1)

    def component_gradient(self, x: Point, component: int) -> Point:
        return self._surrogate_gradient(x, *self.component_surrogate(x, component))

    def component_value_and_gradient(self, x: Point, component: int) -> tuple[float, Point]:
        value, gradient = self._totals(x, self._rows(component))
        return float(value), gradient

    def _rows(self, component: int) -> Array:
        component = range(self.components)[component]
        return self.data[self.first_rows[component] : self.first_rows[component + 1], :]

    @cached_property
    def _curvatures(self) -> Array:
        """An estimate from the size of each component, since no global bound exists."""
        energies = [
            float(self.backend.xp.sum(self.data[first:stop, :] ** 2))
            for first, stop in zip(self.first_rows, self.first_rows[1:], strict=False)
        ]
        return len(self.shape) * np.array(energies) / self.rank**0.5

    @cached_property
    def component_lipschitz(self) -> float:
        return float(self._curvatures.max())

    @property
    def effective_lipschitz(self) -> float:
        return effective_bound(self._curvatures, np)

    def lipschitz(self, x: Point) -> float:
        return float(self._curvatures.mean())

    def objective(self, x: Point) -> float:
        return float(self._value_and_gradient(x)[0])

    def gradient(self, x: Point) -> Point:
        return self._value_and_gradient(x)[1]

    def measure(self, x: Point) -> dict[str, float]:
        value, gradient = self._value_and_gradient(x)
        L = self.component_lipschitz
        return {
            "objective": value,
            "stationarity": L * norm(x - self.project(x - gradient / L)),
            "infeasibility": norm(x - self.project(x)) / (norm(x) or 1.0),
            "relative_error": math.sqrt(value / self.trivial_objective),
        }

    def _value_and_gradient(self, x: Point) -> tuple[Scalar, Point]:
        value, gradient = self._totals(x, self.data)
        return value / self.components, gradient / self.components

    def _totals(self, x: Point, rows: Array) -> tuple[Scalar, Point]:
        xp, atoms = self.backend.xp, khatri_rao(arrays_of(x), self.backend.xp).T
        codes = self._code(rows, atoms)
        value = xp.sum((rows - codes @ atoms.T) ** 2) / 2 + self.sparsity * xp.sum(codes)
        return value, self._surrogate_gradient(x, codes.T @ codes, rows.T @ codes)

    def _surrogate_gradient(self, x: Point, A: Array, B: Array) -> Point:
        parts = []
        for index, factor in enumerate(arrays_of(x)):
            gram, cross = self.factor_quadratic(x, index, A, B)
            parts.append(factor @ gram - cross)
        return Blocks(parts) if isinstance(x, tuple) else parts[0]

    def _code(self, rows: Array, atoms: Array) -> Array:
        """H', a row per sample."""
        return best_codes(self.backend, atoms.T @ atoms, rows @ atoms - self.sparsity)
