"""A problem's feasible set, seen through flat vectors: by `project`, `prox` or `retract`."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Blocks, Point, arrays_of, as_point, norm

_MOST_DIFFERENCES = 2000
# L-BFGS soon learns scales that differ by less, and on SMF then often finds a lower minimum.
_WIDE_SPREAD = 1e6
# In steps of 1/L. A longer proximal step would undo most of a move, by its curvature or rounding.
_LONGEST_PROX = 100


def flatten(point: Point, xp: Any) -> Array:
    """All entries of a point in one vector."""
    parts = [xp.reshape(array, (-1,)) for array in arrays_of(as_point(point))]
    return xp.concat(parts) if len(parts) > 1 else parts[0]


def unflatten(vector: Array, like: Point, xp: Any) -> Point:
    """The vector as a point of that form."""
    if not isinstance(like, tuple):
        return vector if like.ndim == 1 else xp.reshape(vector, like.shape)
    ends = zip(like, accumulate(array.size for array in like), strict=True)
    return Blocks([xp.reshape(vector[end - array.size : end], array.shape) for array, end in ends])


def box_of(problem: Any, start: Point) -> tuple[Array, Array] | None:
    """The flattened bounds on the host, if `project` shows a box. A block's may be only a part."""
    backend = problem.backend
    if problem.offers("box"):
        lower, upper = map(backend.to_host, problem.box)
        return lower, upper

    def project(vector: Array) -> Array:
        point = unflatten(backend.asarray(vector), start, backend.xp)
        return backend.to_host(flatten(problem.project(point), backend.xp))

    entries, far = backend.to_host(flatten(start, backend.xp)), backend.tiny ** (-1 / 3)
    lower, upper = (project(np.full(entries.size, end)) for end in (-far, far))
    near = entries + np.random.default_rng(0).standard_cauchy(entries.size) * abs(entries).max()
    # A wide ball holds the first trial, but lets the second pass the corner that it showed.
    trials = np.array([near, np.where(np.arange(entries.size) % 2, far, entries)], backend.dtype)
    if not all(np.array_equal(project(trial), trial.clip(lower, upper)) for trial in trials):
        return None
    return np.where(lower > -far / 2, lower, -np.inf), np.where(upper < far / 2, upper, np.inf)


class Residual(NamedTuple):
    #: The gradient, less what the constraints absorb.
    vector: Array
    #: Whether each entry may move; None if all may.
    free: Array | None = None
    #: A unit vector out of the set, against which the gradient presses the point; or None.
    normal: Array | None = None
    #: How far the rounding of the point moves the objective, where a constraint holds it back.
    noise: float = 0.0
    #: What the nonsmooth part adds to the gradient; None if there is none.
    subgradient: Array | None = None


class Space(ABC):
    def __init__(self, problem: Any, start: Point) -> None:
        self._problem, self._start, self.backend = problem, start, problem.backend

    @cached_property
    def step_size(self) -> float:
        """1/L, where the problem can tell."""
        knows = any(map(self._problem.offers, ("gradient", "riemannian_gradient")))
        L = float(self._problem.lipschitz(self._start)) if knows else 1.0
        return 1 / L if 0 < L < math.inf else 1.0

    def scales(self, x: Point) -> Array | float:
        """A first guess at the inverse Hessian's diagonal at x."""
        return self.step_size

    @abstractmethod
    def residual(self, x: Point) -> Residual:
        """How far x is from stationary."""

    @abstractmethod
    def move(self, x: Point, residual: Residual, vector: Array) -> tuple[Point, Array]:
        """The feasible point to which the vector leads from x, and the step that was taken."""


class _Projected(Space):
    def residual(self, x: Point) -> Residual:
        problem, xp = self._problem, self.backend.xp
        gradient, entries = self._gradient(x), flatten(x, xp)
        if not (problem.constrained or problem.nonsmooth):
            return Residual(gradient)
        trial = entries - self.step_size * gradient
        inside = flatten(problem.prox(unflatten(1 * trial, x, xp), self.step_size), xp)
        free = (inside != entries) | (inside == trial)
        # Written so, the gradient mapping is exactly the gradient where no constraint acts.
        mapping = xp.where(free, gradient + (trial - inside) / self.step_size, 0.0)
        noise = self.backend.epsilon * float(abs(gradient) @ abs(entries))
        if problem.nonsmooth:
            return Residual(mapping, free, None, noise, (trial - inside) / self.step_size)
        if not (overshoot := math.sqrt(float((outward := trial - inside) @ outward))):
            return Residual(mapping, noise=noise)
        return Residual(mapping, free, outward / overshoot, noise)

    def move(self, x: Point, residual: Residual, vector: Array) -> tuple[Point, Array]:
        problem, xp = self._problem, self.backend.xp
        moved = unflatten((entries := flatten(x, xp)) + vector, x, xp)
        moved = as_point(problem.project(moved)) if problem.constrained else moved
        return moved, flatten(moved, xp) - entries

    def _gradient(self, x: Point) -> Array:
        """A copy, since the problem may reuse its array; or else central differences."""
        problem, backend, xp = self._problem, self.backend, self.backend.xp
        if problem.offers("gradient"):
            return 1 * flatten(problem.gradient(x), xp)
        if problem.nonsmooth:
            raise Unsupported("needs `gradient`: differences would count the nonsmooth part twice")
        if (size := (entries := flatten(x, xp)).shape[0]) > _MOST_DIFFERENCES:
            raise Unsupported(f"needs `gradient` beyond {_MOST_DIFFERENCES:,} variables")
        h, gradient = backend.epsilon ** (1 / 3) * (float(xp.max(abs(entries))) or 1.0), []
        for index in range(size):
            shift = backend.asarray(h * np.eye(1, size, index)[0])
            up, down = (problem.objective(unflatten(entries + s, x, xp)) for s in (shift, -shift))
            gradient.append((up - down) / (2 * h))
        return backend.asarray(np.array(gradient))


class _Proximal(_Projected):
    """With a nonsmooth part. A move along the residual is a proximal gradient step."""

    def move(self, x: Point, residual: Residual, vector: Array) -> tuple[Point, Array]:
        """`prox` takes the subgradient off again, except where the move meets a kink."""
        assert residual.subgradient is not None
        xp, slope = self.backend.xp, float(norm(residual.vector))
        step = float(norm(vector)) / slope if slope else self.step_size
        step = min(step, _LONGEST_PROX * self.step_size)
        outside = (entries := flatten(x, xp)) + vector + step * residual.subgradient
        moved = as_point(self._problem.prox(unflatten(outside, x, xp), step))
        return moved, flatten(moved, xp) - entries


class _Blockwise(_Projected):
    """Blocks may be in different units, so that no one step size moves them all."""

    def scales(self, x: Point) -> Array | float:
        """Each block's own 1/L, if they lie far apart. One that nothing depends on has none."""
        backend = self.backend
        try:
            bounds = [float(self._problem.block(x, index).lipschitz) for index in range(len(x))]
        except Unsupported:  # as under the KL loss
            return self.step_size
        steps = [1 / L if backend.tiny**0.5 < L < math.inf else self.step_size for L in bounds]
        if max(steps) < _WIDE_SPREAD * min(steps):
            return self.step_size
        return backend.asarray(np.repeat(steps, [block.size for block in x]))


class _Retracted(Space):
    """Old steps are not transported: they keep their coordinates, and a direction is projected."""

    def residual(self, x: Point) -> Residual:
        self._like = self._problem.riemannian_gradient(x)
        return Residual(1 * flatten(self._like, self.backend.xp))

    def move(self, x: Point, residual: Residual, vector: Array) -> tuple[Point, Array]:
        problem, xp = self._problem, self.backend.xp
        tangent = problem.manifold.tangent(x, unflatten(vector, self._like, xp))
        return problem.retract(x, tangent), flatten(tangent, xp)


def space_of(problem: Any, start: Point) -> Space:
    if problem.offers("riemannian_gradient"):
        return _Retracted(problem, start)
    if problem.nonsmooth:
        return _Proximal(problem, start)
    return (_Blockwise if problem.offers("block") else _Projected)(problem, start)
