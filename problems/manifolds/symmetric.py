"""Three manifolds of symmetric matrices."""

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.points import Array
from stepbench.problems.manifolds.base import Manifold

# A start that is not positive definite is given this least eigenvalue, over its largest.
_LEAST_EIGENVALUE = 1e-8
# These take singular values of up to sqrt(2) to 1, within rounding.
_MOST_NEWTON_SCHULZ_STEPS = 7


def symmetric_part(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


def _asymmetry(matrix: Array) -> float:
    return float(np.linalg.norm(matrix - matrix.T) / (np.linalg.norm(matrix) or 1.0))


class PositiveDefinite(Manifold):
    """With the affine-invariant metric. For X = L L' (Cholesky), W stands for Z = L W L'."""

    name = "positive-definite"

    def tangent(self, x: Array, array: Array) -> Array:
        return symmetric_part(array)

    def retract(self, x: Array, vector: Array) -> Array:
        """The geodesic: X expm(X^-1 Z)."""
        values, vectors = self.xp.linalg.eigh(vector)
        root = self.xp.linalg.cholesky(x) @ (vectors * self.xp.exp(values / 2))
        return symmetric_part(root @ root.T)

    def retract_inexactly(self, x: Array, vector: Array) -> Array:
        """X + Z + Z X^-1 Z / 2, which is always positive definite."""
        root = self.xp.linalg.cholesky(x) @ (self._identity(x) + vector)
        return symmetric_part(x + root @ root.T) / 2

    def project(self, x: Array) -> Array:
        values, vectors = self.xp.linalg.eigh(symmetric_part(x))
        floor = _LEAST_EIGENVALUE * float(self.xp.max(abs(values))) or 1.0
        return symmetric_part((vectors * self.xp.maximum(values, floor)) @ vectors.T)

    def distance(self, x: Array) -> float:
        """The set is open, so a matrix on its edge is as far outside as any: 1."""
        return _asymmetry(x) if np.linalg.eigvalsh(x)[0] > 0 else 1.0


class FactoredSemidefinite(Manifold):
    """Positive semidefinite matrices Y Y' of a fixed rank. The point is Y, which is free."""

    name = "psd-fixed-rank"

    def tangent(self, x: Array, array: Array) -> Array:
        return array

    def project(self, x: Array) -> Array:
        return x

    def scale(self, x: Array) -> float:
        return float(self.xp.linalg.matrix_norm(x)) or 1.0


class FixedSpectrum(Manifold):
    """Symmetric matrices with given eigenvalues. A skew W stands for the tangent W X - X W."""

    name = "fixed-spectrum"

    def __init__(self, backend: Backend, ascending: Array) -> None:
        super().__init__(backend)
        self._eigenvalues = ascending

    def tangent(self, x: Array, array: Array) -> Array:
        return (array - array.T) / 2

    def retract(self, x: Array, vector: Array) -> Array:
        """K X K', for Cayley's rotation K = (I - W/2)^-1 (I + W/2)."""
        identity = self._identity(x)
        rotation = self.xp.linalg.solve(identity - vector / 2, identity + vector / 2)
        return symmetric_part(rotation @ x @ rotation.T)

    def retract_inexactly(self, x: Array, vector: Array) -> Array:
        """K = I + W, made orthogonal by products alone.

        No later step mends a spectrum that has drifted, so this goes on to rounding.
        """
        excess = self.xp.sum(vector * vector) / 2  # |K'K - I| is at most this
        if (on_host := self.xp is np) and not excess < 1:
            return self.retract(x, vector)
        rotation, bound = self._identity(x) + vector, float(excess) if on_host else 1.0
        for _ in range(_MOST_NEWTON_SCHULZ_STEPS):
            if bound > self.backend.epsilon:
                rotation, bound = self._toward_orthonormal(rotation), bound**2 * (3 + bound) / 4
        moved = symmetric_part(rotation @ x @ rotation.T)
        # A device would have to wait for the first test, so it takes both ways.
        return moved if on_host else self.xp.where(excess < 1, moved, self.retract(x, vector))

    def project(self, x: Array) -> Array:
        _, vectors = self.xp.linalg.eigh(symmetric_part(x))
        return symmetric_part((vectors * self._eigenvalues) @ vectors.T)

    def distance(self, x: Array) -> float:
        drift = np.linalg.norm(np.linalg.eigvalsh(x) - self._eigenvalues)
        return max(_asymmetry(x), float(drift / np.linalg.norm(self._eigenvalues)))
