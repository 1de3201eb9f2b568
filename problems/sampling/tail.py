"""Calibration problems, whose iteration complexity is known."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import scipy.sparse
from numpy.random import Generator

from stepbench.core.device import Device
from stepbench.core.errors import InputError
from stepbench.core.points import Array
from stepbench.options import Count, Natural, NonNegative
from stepbench.problems.inputs import check_size
from stepbench.problems.sampling.linear import LinearModel
from stepbench.problems.sampling.rows import Loss
from stepbench.problems.sampling.samplers import (
    SamplerName,
    graph_or_default,
    make_sampler,
    node_count,
)


def _tail_or_bowl_loss(device: Device) -> tuple[Callable[..., float], Callable[..., float]]:
    real = device.real

    def derivative(margin: float, label: float, b: float) -> float:
        return real(-(margin ** (-b - 1.0))) if label > 1e300 else real(margin - label)

    def curvature(one: float, other: float, label: float) -> float:
        return 1.0

    return derivative, curvature


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TailBowl(LinearModel):
    """f_v(t, y) = t^-b / b + |y - c_v|^2 / 2 on t >= 1, with c_v centred; b is `parameter`.

    As a linear model, each coordinate is a row. Its label is the centre, or infinity for t.
    The gradient in t is negative, so the compiled loops only raise t and need no projection.
    """

    constrained: ClassVar[bool] = True

    @property
    def _loss(self) -> Loss:
        return _tail_or_bowl_loss

    @property
    def component_lipschitz(self) -> float:
        return self.parameter + 1

    @property
    def mean_component_lipschitz(self) -> float:
        return self.component_lipschitz

    def lipschitz(self, x: Array) -> float:
        return self.component_lipschitz

    def details(self) -> dict[str, Any]:
        return super().details() | {"shape": (self.components, self.data.shape[1])}

    def start(self, rng: Generator) -> Array:
        bowl = self.data.shape[1] - 1
        return np.append(1.0, np.ones(bowl) / math.sqrt(bowl or 1))

    @cached_property
    def _lower(self) -> Array:
        return self.backend.asarray(np.append(1.0, np.full(self.data.shape[1] - 1, -np.inf)))

    def project(self, x: Array) -> Array:
        return self.backend.xp.maximum(x, self._lower)

    def objective(self, x: Array) -> float:
        return float(self._values(x))

    def _values(self, x: Array) -> Array:
        xp = self.backend.xp
        bowl = xp.sum(xp.where(self._lower > 0, 0.0, x) ** 2, axis=-1) / 2
        return self._tail(x[..., 0]) + bowl + (0.5 if x.shape[-1] > 1 else 0.0)

    def _tail(self, t: Array) -> Array:
        return t**-b / b if (b := self.parameter) else -self.backend.xp.log(t)

    def _total_loss(self, products: Array, labels: Array) -> Array:
        errors = (products - labels)[1:]
        return self._tail(products[0]) + errors @ errors / 2

    def gradient(self, x: Array) -> Array:
        return self.backend.xp.where(self._lower > 0, -(x[..., :1] ** (-self.parameter - 1)), x)

    def measure(self, x: Array) -> dict[str, Any]:
        xp, inside = self.backend.xp, self.project(x)
        return {
            "objective": self._values(inside),
            "stationarity": xp.sqrt(xp.sum(self.gradient(inside) ** 2, axis=-1)),
            "infeasibility": inside[..., 0] - x[..., 0],
        }

    def measure_each(self, points: Array) -> dict[str, Array]:
        return self.measure(points)


def tail(b: NonNegative = 1.0) -> TailBowl:
    """A function that flattens out towards infinity, so that methods are as slow as their bounds.

    Minimize f(t) = t^-b / b on t >= 1, from t = 1. No point attains the infimum; at b = 0, f is
    -log t. A step of 1/L takes eps^-q iterations to a gradient of eps, for q = (b + 2) / (b + 1).
    """
    return _build(b, np.empty((1, 0)), "iid", None)


def tail_bowl(
    b: NonNegative = 0.05,
    sampler: SamplerName | None = None,
    graph: Any = None,
    nodes: Count = 10,
    dimension: Count = 50,
    data_seed: Natural = 0,
) -> TailBowl:
    """`tail` plus a noisy quadratic, on which PSGD, SAG and MISO are as slow as their bounds.

    Minimize the mean over nodes v of t^-b / b + |y - c_v|^2 / 2, over t >= 1 and y.

    A walk is on a cycle unless `graph` says otherwise.
    """
    nodes = node_count(graph, nodes)
    if nodes < 2:
        raise InputError("nodes=1 leaves no noise; use the problem `tail`")
    check_size("the centres", nodes, dimension)
    centres = np.random.default_rng(data_seed).standard_normal((nodes, dimension))
    centres -= centres.mean(axis=0)
    centres /= np.sqrt(np.sum(centres**2) / nodes)
    return _build(b, centres, sampler, graph_or_default(graph, sampler, "cycle"))


def _build(b: float, centres: Array, sampler: SamplerName | None, graph: Any) -> TailBowl:
    nodes, size = centres.shape[0], centres.shape[1] + 1
    # With the 64-bit indices of the compiled loops, or their copy would pass for a solver's table.
    rows = np.arange(nodes * size + 1)
    identities = scipy.sparse.csr_array((np.ones(nodes * size), rows[:-1] % size, rows))
    return TailBowl(
        data=identities,
        labels=np.column_stack([np.full(nodes, np.inf), centres]).reshape(-1),
        first_rows=np.arange(nodes + 1) * size,
        components=nodes,
        sampler=make_sampler(sampler, nodes, graph),
        parameter=b,
        iterations=-(-100_000 // nodes) * nodes,
        # No point attains the infimum, and for a small b no run comes near it.
        target=0.5,
    )
