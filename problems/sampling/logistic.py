"""Logistic regression as a finite sum."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from stepbench.core.device import Device
from stepbench.core.points import Array, norm
from stepbench.kernels.eigenvalue import operator_norm
from stepbench.kernels.projections import project_box
from stepbench.problems.memo import AtLastPoint
from stepbench.problems.sampling.finite_sum import effective_bound
from stepbench.problems.sampling.linear import LinearModel
from stepbench.problems.sampling.rows import Loss
from stepbench.protocols.operations import FREE, Operations
from stepbench.protocols.problem import OPTIONAL, BlockLabels

_ENTRIES_PER_ROW_BLOCK = 2**16
_HUGE_OFFSET = (
    "Features share a huge offset, so a solver may stall far above the minimum with a gradient "
    "that looks small, and no reference counts as settled: centre them."
)


def _logistic_loss(device: Device) -> tuple[Callable[..., float], Callable[..., float]]:
    exp = device.exp

    def derivative(margin: float, label: float, parameter: float) -> float:
        return -label / (1.0 + exp(margin if label > 0 else -margin))

    def curvature(one: float, other: float, label: float) -> float:
        # A derivative is -label * s, and the curvature there is |label| s (1 - s), largest at 1/2.
        first, second = -one / label, -other / label
        nearest = min(max(0.5, min(first, second)), max(first, second))
        return max(label, -label) * nearest * (1.0 - nearest)

    return derivative, curvature


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Logistic(LinearModel):
    """Each component is the mean of log(1 + exp(-y a'x)) over its rows, plus the penalty.

    `labels` holds y = -1 or 1, divided by the number of rows in the component.
    """

    model: ClassVar[str] = "logistic"
    measures_on_backend: ClassVar[bool] = True
    target: float = 1e-4
    #: The largest curvature of any component's loss, where components have several rows.
    grouped_curvature: float | None = None
    has_huge_offset: bool = field(default=False, metadata=OPTIONAL)

    operations: ClassVar[Operations] = {"model": FREE}

    @property
    def _loss(self) -> Loss:
        return _logistic_loss

    def details(self) -> dict[str, Any]:
        warning = {"caption": _HUGE_OFFSET, "may_stall": True} if self.has_huge_offset else {}
        return super().details() | {"shape": self.data.shape} | warning

    def block_labels(self) -> list[BlockLabels]:
        return [BlockLabels("weights", self.names.features)]

    def start(self, rng: Generator) -> Array:
        return np.zeros(self.data.shape[1])

    @cached_property
    def component_lipschitz(self) -> float:
        loss = self.grouped_curvature or float(self.backend.xp.max(self.squared_row_norms)) / 4
        return loss + self.ridge + 2 * self.nonconvex

    @cached_property
    def mean_component_lipschitz(self) -> float:
        trace = float(self.squared_row_norms @ self._weights) / 4
        return min(trace + self.ridge + 2 * self.nonconvex, self.component_lipschitz)

    @cached_property
    def effective_lipschitz(self) -> float:
        if self.grouped_curvature:
            return self.component_lipschitz
        loss = effective_bound(self.squared_row_norms, self.backend.xp) / 4
        return loss + self.ridge + 2 * self.nonconvex

    def lipschitz(self, x: Array) -> float:
        """The least bound that holds everywhere, to 0.01%: the Hessian's norm at 0."""
        return min(self._loss_curvature + self.ridge + 2 * self.nonconvex, self.component_lipschitz)

    @cached_property
    def _loss_curvature(self) -> float:
        def times(vector: Array) -> Array:
            return self.data.T @ (self._weights * (self.data @ vector)) / 4

        return operator_norm(times, self.data.shape[1], self.backend)

    @cached_property
    def _weights(self) -> Array:
        return abs(self.labels) / self.components

    @cached_property
    def _signs(self) -> Array:
        return self.backend.xp.sign(self.labels)

    def _losses_of(self, products: Array) -> Array:
        return self._loss_at(self._signs * products)

    def _total_loss(self, products: Array, labels: Array) -> Array:
        return abs(labels) @ self._loss_at(self.backend.xp.sign(labels) * products)

    def _loss_at(self, margins: Array) -> Array:
        xp = self.backend.xp
        return xp.log1p(xp.exp(-abs(margins))) - xp.minimum(margins, 0.0)

    @cached_property
    def _losses(self) -> Callable[[Array], Array]:
        return AtLastPoint(lambda x: self._losses_of(self.data @ x), self.backend.xp)

    @cached_property
    def _curvatures(self) -> Callable[[Array], Array]:
        xp = self.backend.xp

        def curvatures(x: Array) -> Array:
            return -self._weights * xp.expm1(-self._losses(x)) * xp.exp(-self._losses(x))

        return AtLastPoint(curvatures, xp)

    def objective(self, x: Array) -> float:
        return float(self._weights @ self._losses(x) + self._penalty(x))

    def gradient(self, x: Array) -> Array:
        slopes = self.labels * self.backend.xp.expm1(-self._losses(x))
        return self.data.T @ slopes / self.components + self._penalty_gradient(x)

    def measure(self, x: Array) -> dict[str, float]:
        return {
            "objective": self.objective(x),
            "stationarity": norm(self._mapping(x, self.gradient(x))),
            "infeasibility": 0.0,
        }

    def measure_each(self, points: Array) -> dict[str, Array]:
        xp, losses = self.backend.xp, self._losses_of((self.data @ points.T).T)
        slopes = self.labels * xp.expm1(-losses)
        gradients = (self.data.T @ slopes.T).T / self.components + self._penalty_gradient(points)
        return {
            "objective": losses @ self._weights + self._penalty(points),
            "stationarity": xp.linalg.vector_norm(self._mapping(points, gradients), axis=1),
            "infeasibility": xp.zeros_like(points[:, 0]),
        }

    def _mapping(self, x: Array, gradient: Array) -> Array:
        """L (x - Prox(x - gradient / L, 1 / L)), in a form that loses no digits."""
        if not self.l1:
            return gradient
        scaled = self.lipschitz(x) * x
        return project_box(self.backend.xp, scaled, gradient - self.l1, gradient + self.l1)

    def hessian_product(self, x: Array, vector: Array) -> Array:
        loss = self.data.T @ (self._curvatures(x) * (self.data @ vector))
        return loss + self._penalty_curvature(x) * vector

    def hessian_diagonal(self, x: Array) -> Array:
        curvatures, diagonal = self._curvatures(x), self._penalty_curvature(x)
        if self.is_sparse:
            return diagonal + self._squared_entries.T @ curvatures
        for rows in self._row_blocks(_ENTRIES_PER_ROW_BLOCK):
            diagonal = diagonal + curvatures[rows] @ self.data[rows, :] ** 2
        return diagonal

    def hessian_rows(self, x: Array, indices: Array) -> Array:
        curvatures = self._curvatures(x)[:, None]
        if self.is_sparse:
            loss = (self.data.T @ (curvatures * self.data[:, indices].toarray())).T
        else:  # BLAS is faster with the thin operand first
            loss = (curvatures * self.backend.xp.take(self.data, indices, axis=1)).T @ self.data
        return loss + self._penalty_rows(x, indices)

    def hessian(self, x: Array) -> Array:
        indices = self.backend.asarray(np.arange(x.shape[0]))
        if self.is_sparse:
            return self.hessian_rows(x, indices)
        roots, total = self.backend.xp.sqrt(self._curvatures(x)), self._penalty_rows(x, indices)
        for rows in self._row_blocks(max(_ENTRIES_PER_ROW_BLOCK, 4 * total.size)):
            scaled = roots[rows, None] * self.data[rows, :]
            total += scaled.T @ scaled  # a symmetric product takes half the work
        return total

    def _penalty_rows(self, x: Array, indices: Array) -> Array:
        on_diagonal = indices[:, None] == self.backend.asarray(np.arange(x.shape[0]))
        return self.backend.xp.where(on_diagonal, self._penalty_curvature(x), 0.0)

    def _row_blocks(self, entries: int) -> Iterator[slice]:
        height = max(1, entries // self.data.shape[1])
        for first in range(0, self.row_count, height):
            yield slice(first, min(first + height, self.row_count))
