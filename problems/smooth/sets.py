"""Convex sets of vectors with a cheap projection."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from stepbench.core.points import Array


class ConvexSet(ABC):
    compact = True

    @abstractmethod
    def project(self, x: Array, xp: Any) -> Array: ...

    @abstractmethod
    def linear_minimizer(self, direction: Array, xp: Any) -> Array:
        """A point of the set whose inner product with `direction` is least."""

    def gradient_mapping(self, x: Array, gradient: Array, lipschitz: float) -> Array:
        """L (x - Proj(x - g / L)), on the host."""
        return lipschitz * (x - self.project(x - gradient / lipschitz, np))

    def infeasibility(self, x: Array) -> float:
        """The distance from the set, whose own size is 1. On the host."""
        return float(np.linalg.norm(x - self.project(x, np)))


@dataclass(frozen=True, eq=False)
class Box(ConvexSet):
    """lower <= x <= upper, where a bound may be infinite."""

    lower: Array
    upper: Array
    compact: bool = True

    def project(self, x: Array, xp: Any) -> Array:
        return xp.minimum(xp.maximum(x, self.lower), self.upper)

    def linear_minimizer(self, direction: Array, xp: Any) -> Array:
        return xp.where(direction > 0, self.lower, self.upper)

    def gradient_mapping(self, x: Array, gradient: Array, lipschitz: float) -> Array:
        # This form keeps a gradient that is too small to move x.
        return np.clip(gradient, lipschitz * (x - self.upper), lipschitz * (x - self.lower))

    def infeasibility(self, x: Array) -> float:
        """Entry by entry, so that a large variable hides no other. A bound of 0 has no scale."""
        nearest = self.project(x, np)
        size = np.where(nearest != 0, np.abs(nearest), min(1.0, np.abs(x).max()) or 1.0)
        return float(np.max(np.abs(x - nearest) / size))


class Ball(ConvexSet):
    """|x| <= 1."""

    def project(self, x: Array, xp: Any) -> Array:
        return x / xp.maximum(xp.sqrt(x @ x), 1.0)

    def linear_minimizer(self, direction: Array, xp: Any) -> Array:
        length = xp.sqrt(direction @ direction)
        return -direction / xp.where(length > 0, length, xp.ones_like(length))


class Simplex(ConvexSet):
    """x >= 0 with a sum of 1."""

    def project(self, x: Array, xp: Any) -> Array:
        x = x - xp.max(x)  # or the sums of a long step would lose the 1
        counts = xp.arange(1, x.shape[0] + 1, dtype=x.dtype, device=x.device)
        # Each prefix of the largest entries proposes a threshold; the highest is the right one.
        thresholds = (xp.cumulative_sum(-xp.sort(-x)) - 1) / counts
        return xp.maximum(x - xp.max(thresholds), 0.0)

    def linear_minimizer(self, direction: Array, xp: Any) -> Array:
        positions = xp.arange(direction.shape[0], device=direction.device)
        return xp.astype(positions == xp.argmin(direction), direction.dtype)
