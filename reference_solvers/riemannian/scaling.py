"""A preconditioner for problems whose point is a basis of a subspace."""

import math

from stepbench.core.points import Array
from stepbench.protocols.manifold import OnSubspaces

# Bounds the ratio of any two scales.
_PADDING = 0.005


class ColumnScaling:
    """Approximates the inverse of the Hessian V -> V T - A V by V -> V (T - c I)^-1.

    T holds the multipliers. The unknown operator A is replaced by c, the least of its Rayleigh
    quotients that the steps have shown.
    """

    def __init__(self, problem: OnSubspaces) -> None:
        self._problem, self._least = problem, math.inf

    def matrix(self, x: Array, direction: Array, curvature: float) -> Array | None:
        """The scaling at x, after a step along `direction`, with <d, Hessian d> = `curvature`."""
        xp, multipliers = self._problem.backend.xp, self._problem.multipliers(x)
        gram = direction.T @ direction
        quotient = (xp.sum(gram * multipliers) - curvature) / xp.linalg.trace(gram)
        self._least = min(self._least, float(quotient))
        values, vectors = xp.linalg.eigh(multipliers)
        lowest, highest = float(values[0]) - self._least, float(values[-1]) - self._least
        if not lowest > 0:  # still far from a solution
            return None
        return (vectors / ((values - self._least) / highest + _PADDING)) @ vectors.T
