"""Finite sums of losses of a linear model, on which loops can be compiled."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from stepbench.core.points import Array, DataMatrix, is_sparse
from stepbench.core.visits import as_streams
from stepbench.kernels.projections import soft_threshold
from stepbench.problems.sampling.finite_sum import FiniteSum
from stepbench.problems.sampling.rows import Loss, bind_loop, gradient_loop, products_loop
from stepbench.protocols.operations import FREE, Operations, counted
from stepbench.protocols.problem import OPTIONAL
from stepbench.protocols.sampling import Loop


def _gradients_in(
    problem: Any, loop: Loop, visits: Array, *state: Any, gradients_per_visit: int = 1
) -> int:
    return gradients_per_visit * len(visits)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearModel(FiniteSum):
    """Component v sums loss(a_i' x, label_i) over rows first_rows[v] to first_rows[v + 1]."""

    constrained: ClassVar[bool] = False
    noisy_values: ClassVar[bool] = True
    data: DataMatrix
    labels: Array
    first_rows: Array
    ridge: float = 0.0
    nonconvex: float = 0.0
    l1: float = field(default=0.0, metadata=OPTIONAL)
    #: Passed to the loss.
    parameter: float = 0.0

    operations: ClassVar[Operations] = {
        "run_loop": counted(component_gradients=_gradients_in),
        **dict.fromkeys(["l1", "ridge", "nonconvex", "row_count", "is_sparse"], FREE),
        **dict.fromkeys(["mean_component_lipschitz", "noisy_values"], FREE),
    }

    @property
    @abstractmethod
    def _loss(self) -> Loss: ...

    @property
    def row_count(self) -> int:
        return int(self.data.shape[0])

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.data)

    @cached_property
    def squared_row_norms(self) -> Array:
        xp = self.backend.xp
        if self.is_sparse:
            return self._squared_entries @ self.backend.asarray(np.ones(self.data.shape[1]))
        return xp.vecdot(self.data, self.data)

    @property
    def _squared_entries(self) -> DataMatrix:
        data = self.data
        return type(data)((data.data**2, data.indices, data.indptr), shape=data.shape)

    def project(self, x: Array) -> Array:
        return x

    def prox(self, x: Array, step: float) -> Array:
        return soft_threshold(self.backend.xp, x, step * self.l1) if self.l1 else self.project(x)

    @property
    def nonsmooth(self) -> bool:
        return self.l1 > 0

    def component_gradient(self, x: Array, component: int) -> Array:
        # The compiled loop checks no bounds.
        if not 0 <= component < self.components or x.shape != (self.data.shape[1],):
            raise IndexError(
                f"expected a component below {self.components} and a point of shape "
                f"({self.data.shape[1]},), got {component} and {x.shape}"
            )
        gradient = self._penalty_gradient(x)
        self._launch(gradient_loop, 1, int(component), self.backend.contiguous(x), gradient)
        return gradient

    def component_value_and_gradient(self, x: Array, component: int) -> tuple[float, Array]:
        gradient = self.component_gradient(x, component)
        first, stop = int(self.first_rows[component]), int(self.first_rows[component + 1])
        products = self.backend.xp.empty_like(labels := self.labels[first:stop])
        self._launch(products_loop, 1, first, self.backend.contiguous(x), products)
        return float(self._total_loss(products, labels) + self._penalty(x)), gradient

    @abstractmethod
    def _total_loss(self, products: Array, labels: Array) -> Array:
        """The sum of the losses of one component's rows."""

    @abstractmethod
    def measure_each(self, points: Array) -> dict[str, Array]:
        """`measure` at each row of `points`, on this copy's backend."""

    def run_loop(
        self,
        loop: Loop,
        visits: Array,
        *state: Any,
        gradients_per_visit: int = 1,
        active_runs: Array | None = None,
    ) -> None:
        """`active_runs` pairs each run that moves with its column of `visits`; by default one."""
        active_runs = self._only_run if active_runs is None else active_runs
        streams = as_streams(visits)
        self._launch(loop, active_runs.shape[0], active_runs, self.backend.asarray(streams), *state)

    @cached_property
    def _only_run(self) -> Array:
        return self.backend.asarray(np.zeros((1, 2), np.int64))

    def _launch(self, loop: Loop, runs: int, *arguments: Any) -> None:
        kernel = bind_loop(loop, self._loss, self.is_sparse, self.row_count > self.components)
        self.backend.launch_warps(kernel, runs, *self._kernel_data, *arguments)

    @cached_property
    def _kernel_data(self) -> tuple[Any, ...]:
        data, xp = self.data, self.backend.xp
        if self.is_sparse:
            # Unsigned columns spare the compiler its checks for negative indices.
            columns = data.indices.view(f"u{data.indices.itemsize}")
            storage = (data.data, columns, data.indptr.astype(np.int64, copy=False))
        else:
            storage = (xp.reshape(data, (-1,)), self.first_rows, self.first_rows)
        return (*storage, self.first_rows, self.labels, self.parameter)

    def _penalty(self, x: Array) -> Array:
        squares = x * x
        bounded = self.nonconvex * squares / (1 + squares) if self.nonconvex else 0.0
        smooth = self.backend.xp.sum(self.ridge / 2 * squares + bounded, axis=-1)
        return smooth + self.l1 * self.backend.xp.sum(abs(x), axis=-1) if self.l1 else smooth

    def _penalty_gradient(self, x: Array) -> Array:
        if self.nonconvex:
            return self.ridge * x + 2 * self.nonconvex * x / (1 + x * x) ** 2
        return self.ridge * x

    def _penalty_curvature(self, x: Array) -> Array:
        if not self.nonconvex:
            return self.backend.xp.full_like(x, self.ridge)
        return self.ridge + 2 * self.nonconvex * (1 - 3 * x * x) / (1 + x * x) ** 3
