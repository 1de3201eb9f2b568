"""Small functions that are hard for a reason: a curved valley, and three kinds of flatness."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array
from stepbench.options import Positive, Share
from stepbench.problems.smooth.vector import CurvedProblem
from stepbench.problems.spectra import orthonormal

Size: TypeAlias = Annotated[int, msgspec.Meta(ge=2, le=10**8)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rosenbrock(CurvedProblem):
    """f = sum_i 100 (x_(i+1) - x_i^2)^2 + (1 - x_i)^2."""

    def start(self, rng: Generator) -> Array:
        return np.where(np.arange(self.size) % 2, 1.0, -1.2)

    def objective(self, x: Array) -> float:
        valley, shortfall = x[1:] - x[:-1] ** 2, 1 - x[:-1]
        return float(100 * (valley @ valley) + shortfall @ shortfall)

    def gradient(self, x: Array) -> Array:
        valley = x[1:] - x[:-1] ** 2
        return _overlap(2 * (x[:-1] - 1) - 400 * x[:-1] * valley, 200 * valley, self.backend.xp)

    def lipschitz(self, x: Array) -> float:
        """Gershgorin's bound on a cube that holds both x and the minimizer."""
        reach = max(1.0, float(self.backend.xp.max(abs(x))))
        return 1200 * reach**2 + 800 * reach + 2 + (400 * reach + 200) * (self.size > 2)

    def hessian_diagonal(self, x: Array) -> Array:
        xp, own = self.backend.xp, 1200 * x[:-1] ** 2 - 400 * x[1:] + 2
        return _overlap(own, xp.full_like(own, 200.0), xp)

    def hessian_product(self, x: Array, vector: Array) -> Array:
        coupling = -400 * x[:-1]
        beside = _overlap(coupling * vector[..., 1:], coupling * vector[..., :-1], self.backend.xp)
        return self.hessian_diagonal(x) * vector + beside


def _overlap(all_but_last: Array, all_but_first: Array, xp: Any) -> Array:
    total = xp.concat([all_but_last, xp.zeros_like(all_but_last[..., :1])], axis=-1)
    total[..., 1:] += all_but_first
    return total


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Separable(CurvedProblem):
    """One whose Hessian is its diagonal."""

    def start(self, rng: Generator) -> Array:
        return rng.uniform(0.5, 1, self.size) * rng.choice([-1, 1], self.size)

    def hessian_product(self, x: Array, vector: Array) -> Array:
        return self.hessian_diagonal(x) * vector


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Quartic(Separable):
    """f = sum_i x_i^4 / 4."""

    def objective(self, x: Array) -> float:
        return float((x * x) @ (x * x)) / 4

    def gradient(self, x: Array) -> Array:
        return x * x * x

    def lipschitz(self, x: Array) -> float:
        return 3 * float(self.backend.xp.max(x * x)) or 1.0

    def hessian_diagonal(self, x: Array) -> Array:
        return 3 * x * x


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Saddle(Separable):
    """f = (x_1^2 - 1)^2 / 4 + (x_2^2 + ... + x_size^2) / 2."""

    offset: float

    def start(self, rng: Generator) -> Array:
        return np.append(self.offset * rng.choice([-1, 1]), super().start(rng)[1:])

    def objective(self, x: Array) -> float:
        return float((x[0] ** 2 - 1) ** 2 / 4 + x[1:] @ x[1:] / 2)

    def gradient(self, x: Array) -> Array:
        return self.backend.xp.concat([x[:1] * (x[:1] ** 2 - 1), x[1:]])

    def lipschitz(self, x: Array) -> float:
        return max(2.0, 3 * float(x[0] ** 2) - 1)

    def hessian_diagonal(self, x: Array) -> Array:
        xp = self.backend.xp
        return xp.concat([3 * x[:1] ** 2 - 1, xp.ones_like(x[1:])])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Plateau(CurvedProblem):
    """f = 1 - exp(-|x|^2 / 2)."""

    distance: float

    def start(self, rng: Generator) -> Array:
        return self.distance * orthonormal(rng, self.size, 1)[:, 0]

    def objective(self, x: Array) -> float:
        return -math.expm1(-float(x @ x) / 2)

    def gradient(self, x: Array) -> Array:
        return self._depth(x) * x

    def lipschitz(self, x: Array) -> float:
        return 1.0

    def hessian_diagonal(self, x: Array) -> Array:
        return self._depth(x) * (1 - x * x)

    def hessian_product(self, x: Array, vector: Array) -> Array:
        return self._depth(x) * (vector - (vector @ x)[..., None] * x)

    def _depth(self, x: Array) -> Array:
        return self.backend.xp.exp(-(x @ x) / 2)


def rosenbrock(size: Size = 2) -> Rosenbrock:
    """Rosenbrock's curved valley, chained over `size` variables, from (-1.2, 1, -1.2, ...).

    Minimize sum_i 100 (x_(i+1) - x_i^2)^2 + (1 - x_i)^2.
    """
    return Rosenbrock(size=size, optimum=0.0)


def quartic(size: Size = 10) -> Quartic:
    """A bowl with no curvature at its bottom: the sum of x^4 / 4.

    Minimize sum_i x_i^4 / 4, whose minimum is 0, at 0.
    """
    return Quartic(size=size, optimum=0.0)


def saddle(size: Size = 10, offset: Share = 1e-6) -> Saddle:
    """A double well, from `offset` off the ridge that leads to its saddle point.

    Minimize (x_1^2 - 1)^2 / 4 + (x_2^2 + ... + x_size^2) / 2, which is 1/4 at the saddle.
    """
    return Saddle(size=size, offset=offset, optimum=0.0)


def plateau(size: Size = 10, distance: Positive = 4.0) -> Plateau:
    """A well in a plain, 1 - exp(-|x|^2 / 2), from `distance` away.

    Minimize 1 - exp(-|x|^2 / 2), whose minimum is 0, at 0.
    """
    return Plateau(size=size, distance=distance, optimum=0.0)
