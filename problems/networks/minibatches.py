"""What the networks share: a mean loss over samples, as a finite sum of minibatches."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.errors import InputError
from stepbench.core.points import Array, Blocks, map_point, norm
from stepbench.problems.sampling.finite_sum import FiniteSum
from stepbench.problems.sampling.samplers import SamplerName, graph_or_default, make_sampler
from stepbench.protocols.differences import estimate_lipschitz

# Curvature is estimated from so many minibatches, over this share of the point's length. A much
# shorter step would see each kink of a ReLU as a spike.
_PROBES, _REACH = 4, 0.01


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Minibatches(FiniteSum):
    """Component v is the mean loss of the `batch_size` rows from v * `batch_size` on.

    Each is weighted by its size over the mean size, so that every sample counts alike.
    """

    data: Array
    labels: Array
    batch_size: int
    #: Data and labels, which no solver gets.
    held_out: tuple[Array, Array] | None = None
    target: float = 1e-2

    better: ClassVar = {"test_loss": "lower"}

    @abstractmethod
    def _loss_and_gradient(self, x: Blocks, rows: slice, weight: float) -> tuple[Any, Blocks]:
        """`weight` times the mean loss of some whole minibatches, and its gradient in new arrays.

        The loss may stay on the device.
        """

    @abstractmethod
    def _scores(self, x: Blocks, data: Array, labels: Array) -> dict[str, float]:
        """`test_loss` on held-out samples, and for a classifier its `accuracy`."""

    def gradient(self, x: Blocks) -> Blocks:
        return self._loss_and_gradient(x, self._all_rows, 1.0)[1]

    def value_and_gradient(self, x: Blocks) -> tuple[float, Blocks]:
        """Both from one pass."""
        value, gradient = self._loss_and_gradient(x, self._all_rows, 1.0)
        return float(value), gradient

    def component_gradient(self, x: Blocks, component: int) -> Blocks:
        return self._loss_and_gradient(x, *self._batch(component))[1]

    def component_value_and_gradient(self, x: Blocks, component: int) -> tuple[float, Blocks]:
        """Both from one pass."""
        value, gradient = self._loss_and_gradient(x, *self._batch(component))
        return float(value), gradient

    @property
    def _all_rows(self) -> slice:
        return slice(0, self.data.shape[0])

    def _batch(self, component: int) -> tuple[slice, float]:
        if not 0 <= component < self.components:
            raise IndexError(f"no component {component}: there are {self.components}")
        samples, first = self.data.shape[0], int(component) * self.batch_size
        end = min(first + self.batch_size, samples)
        return slice(first, end), (end - first) * self.components / samples

    @cached_property
    def component_lipschitz(self) -> float:
        """An estimate at one start, since a network's curvature has no bound."""
        x = map_point(self.backend.asarray, self.start(np.random.default_rng(0)))
        return max(self._curvature(x, [v]) for v in self._probes)

    def lipschitz(self, x: Blocks) -> float:
        """An estimate from the mean of a few minibatches."""
        return self._curvature(x, self._probes)

    @property
    def _probes(self) -> list[int]:
        return sorted({k * self.components // _PROBES for k in range(_PROBES)})

    def _curvature(self, x: Blocks, chosen: list[int]) -> float:
        def gradient(y: Blocks) -> Any:
            return sum(self.component_gradient(y, v) for v in chosen) / len(chosen)

        def shifted(step: Blocks) -> tuple[Blocks, Blocks]:
            move = step * (_REACH * (float(norm(x)) or 1.0) / float(norm(step)))
            return move, gradient(x + move)

        return estimate_lipschitz(x, gradient(x), shifted, self.backend)

    def measure(self, x: Blocks) -> dict[str, float]:
        value, gradient = self.value_and_gradient(x)
        measures = {"objective": value, **self._residuals(x, gradient)}
        host = self._host
        if host.held_out:
            measures |= host._scores(map_point(self.backend.to_host, x), *host.held_out)
        return measures

    def _residuals(self, x: Blocks, gradient: Blocks) -> dict[str, float]:
        return {"stationarity": float(norm(gradient)), "infeasibility": 0.0}

    def on(self, backend: Backend) -> Self:
        return super(Minibatches, self.changed(held_out=None)).on(backend)

    def details(self) -> dict[str, Any]:
        return super().details() | {"shape": self.data.shape, "batch_size": self.batch_size}


def batching(
    samples: int, batch_size: int, sampler: SamplerName | None, graph: Any
) -> dict[str, Any]:
    """The fields of `Minibatches` that these decide."""
    components = -(-samples // batch_size)
    order = make_sampler(sampler, components, graph_or_default(graph, sampler, "complete"))
    return {"batch_size": batch_size, "components": components, "sampler": order}


def split(samples: int, holdout: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """The rows to train on, in their order, and a random share of them to hold out."""
    count = round(holdout * samples)
    if holdout and not 0 < count < samples:
        raise InputError(f"holdout={holdout:g} of {samples:,} samples leaves one part empty")
    order = rng.permutation(samples)
    return np.sort(order[count:]), np.sort(order[:count])
