"""A preconditioner for problems whose point is a basis of a subspace."""

import math

from stepbench.core.points import Array
from stepbench.protocols.manifold import OnSubspaces

# Bounds the ratio of any two scales.
_PADDING = 0.005


class ColumnScaling:
    """Approximates the inverse of the Hessian V -> V T - A V by V -> V (T - c I)^-1.

    T holds the multipliers. The unknown operator A is replaced by c, the least of its Rayleigh
    quotients that the steps have shown. Until it `is_active`, it is the identity.
    """

    def __init__(self, problem: OnSubspaces, enabled: bool) -> None:
        self._problem, self._xp, self._least = problem, problem.backend.xp, math.inf
        self._enabled, self.is_active = enabled and problem.offers("multipliers"), False

    def dot(self, first: Array, second: Array) -> float:
        return float(self._xp.reshape(first, (-1,)) @ self._xp.reshape(second, (-1,)))

    def apply(self, gradient: Array) -> Array:
        return gradient @ self._matrix if self.is_active else gradient

    def is_due(self, n: int) -> bool:
        """The multipliers settle quickly: renew at iterations 1, 2, 3, 4, 6, 8, 12, ..."""
        return self._enabled and n // (n & -n) <= 3

    def renew(self, x: Array, direction: Array, curvature: float, h: Array, hh: float) -> bool:
        """Try to, at x after a step along d = `direction`, with <d, Hessian d> = `curvature`.

        The gradient h keeps its scaled square hh, for which the step sizes so far were chosen.
        """
        xp, multipliers = self._xp, self._problem.multipliers(x)
        gram = direction.T @ direction
        quotient = (xp.sum(gram * multipliers) - curvature) / xp.linalg.trace(gram)
        self._least = min(self._least, float(quotient))
        values, vectors = xp.linalg.eigh(multipliers)
        lowest, highest = float(values[0]) - self._least, float(values[-1]) - self._least
        if not lowest > 0:  # still far from a solution
            return False
        matrix = (vectors / ((values - self._least) / highest + _PADDING)) @ vectors.T
        self._matrix, self.is_active = hh / self.dot(h, h @ matrix) * matrix, True
        return True
