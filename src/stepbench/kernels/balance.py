"""The scale at which the referee judges a component of a factorization that has nearly vanished."""

import numpy as np

from stepbench.core.points import Array

# The gradient in a vanished factor is seen at this fraction of its size in an average component.
_FRACTION = 0.1


def revived_norms(shared: Array, order: int, average: float) -> tuple[Array, Array]:
    """Each component's norm in the factor that is judged, and in each of the others.

    Balanced, its `order` factors have the norm `shared`. But if one of them is zero, so are all,
    and with them the gradient that would revive it. So the others keep a least norm, set by the
    `average` norm of a whole component, and the one that is judged makes up for that.
    """
    others = np.maximum(shared, _FRACTION ** (1 / (order - 1)) * average ** (1 / order))
    return shared * (shared / others) ** (order - 1), others
