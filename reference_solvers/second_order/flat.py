"""A problem as the second-order methods see it: a function of one vector, with a Hessian."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Point
from stepbench.kernels.spaces import flatten, unflatten

# Each entry of a diagonal, and each row, takes a product.
_MOST_PRODUCTS = 5000


def length(vector: Array) -> float:
    return math.sqrt(float(vector @ vector))


def derivative(function: Callable[[Array], Array], x: Array, along: Array, backend: Any) -> Array:
    """A central difference, which keeps two thirds of the digits."""
    if not (reach := length(along)):
        return along
    h = backend.epsilon ** (1 / 3) * (length(x) / math.sqrt(x.shape[0]) or 1.0) / reach
    return (function(x + h * along) - function(x - h * along)) / (2 * h)


class FromProducts:
    """The other forms of a Hessian, from `hessian_product`."""

    backend: Any
    hessian_product: Callable[[Array, Array], Array]

    def hessian_rows(self, x: Array, indices: Array) -> Array:
        return self.backend.xp.stack([self._row(x, i) for i in self.backend.to_host(indices)])

    def hessian_diagonal(self, x: Array) -> Array:
        return self.backend.asarray(np.array([float(self._row(x, i)[i]) for i in _all_of(x)]))

    def hessian(self, x: Array) -> Array:
        rows = self.backend.xp.stack([self._row(x, i) for i in _all_of(x)])
        return (rows + rows.T) / 2

    def _row(self, x: Array, index: int) -> Array:
        return self.hessian_product(x, self.backend.asarray(np.eye(1, x.shape[0], index)[0]))


def _all_of(x: Array) -> range:
    if x.shape[0] > _MOST_PRODUCTS:
        raise Unsupported(
            f"needs a product with the Hessian for each of {x.shape[0]:,} variables, in every "
            f"iteration; the limit is {_MOST_PRODUCTS:,}. `trust-region` has none"
        )
    return range(x.shape[0])


class Flat(FromProducts):
    """All entries of a point in one vector. With no `hessian_product`, one takes two gradients."""

    nonsmooth = False

    def __init__(self, problem: Any, start: Point) -> None:
        self._problem, self._start, self._xp = problem, start, problem.backend.xp
        self.backend, self.constrained = problem.backend, problem.constrained

    def point(self, x: Array) -> Point:
        return unflatten(x, self._start, self._xp)

    def objective(self, x: Array) -> float:
        return float(self._problem.objective(self.point(x)))

    def gradient(self, x: Array) -> Array:
        return 1 * flatten(self._problem.gradient(self.point(x)), self._xp)

    def project(self, x: Array) -> Array:
        return flatten(self._problem.project(self.point(1 * x)), self._xp)

    def prox(self, x: Array, step: float) -> Array:
        return self.project(x)

    def hessian_product(self, x: Array, vector: Array) -> Array:
        if self._problem.offers("hessian_product"):
            product = self._problem.hessian_product(self.point(x), self.point(vector))
            return flatten(product, self._xp)
        return derivative(self.gradient, x, vector, self.backend)

    def hessian_diagonal(self, x: Array) -> Array:
        if self._problem.offers("hessian_diagonal"):
            return flatten(self._problem.hessian_diagonal(self.point(x)), self._xp)
        return super().hessian_diagonal(x)

    def hessian_rows(self, x: Array, indices: Array) -> Array:
        if self._problem.offers("hessian_rows"):
            return self._problem.hessian_rows(self.point(x), indices)
        return super().hessian_rows(x, indices)

    def hessian(self, x: Array) -> Array:
        if self._problem.offers("hessian"):
            return self._problem.hessian(self.point(x))
        return super().hessian(x)


def as_vector_problem(problem: Any, x: Point, *needs: str) -> tuple[Any, Array]:
    """The problem and the point, flattened unless x is a vector. Only blocks may lack `needs`."""
    if not problem.offers("block"):
        for name in needs:
            getattr(problem, name)  # skips the run, saying why
    if problem.offers("block") or isinstance(x, tuple) or x.ndim != 1:
        return Flat(problem, x), flatten(x, problem.backend.xp)
    return problem, x
