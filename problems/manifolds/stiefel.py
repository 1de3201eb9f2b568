import numpy as np

from stepbench.core.points import Array
from stepbench.core.rounding import in_precision
from stepbench.problems.manifolds.base import Manifold, orthonormality_error

# A longer step's Gram matrix would cost digits of orthonormality.
_WELL_CONDITIONED = 1e3


class Stiefel(Manifold):
    """Matrices with orthonormal columns."""

    name = "stiefel"

    def tangent(self, x: Array, array: Array) -> Array:
        overlap = x.T @ array
        return array - x @ ((overlap + overlap.T) / 2)

    def retract(self, x: Array, vector: Array) -> Array:
        """The polar factor Y (Y'Y)^(-1/2) of Y = X + Z."""
        moved = x + vector
        values, vectors = self.xp.linalg.eigh(moved.T @ moved)
        on_host, limit = self.xp is np, in_precision(_WELL_CONDITIONED, self.backend)
        if on_host and not values[-1] < limit * values[0]:
            return self.project(moved)
        polar = moved @ ((vectors * values**-0.5) @ vectors.T)
        # A device would have to wait for that test, so it always wins the digits back.
        return polar if on_host else self._toward_orthonormal(polar)

    def retract_inexactly(self, x: Array, vector: Array) -> Array:
        """Y (3 I - Y'Y) / 2, which also mends what earlier steps left."""
        return self._toward_orthonormal(x + vector)

    def project(self, x: Array) -> Array:
        left, _, right = self.xp.linalg.svd(x, full_matrices=False)
        return left @ right

    def distance(self, x: Array) -> float:
        return orthonormality_error(x, self.backend)

    def scale(self, x: Array) -> float:
        """Long enough to turn every column nearly at a right angle."""
        return 10 * x.shape[1] ** 0.5
