"""One form for all the sampling methods.

Each keeps a mean gradient g and a mean point m of the visits so far, and steps to the minimizer
of g'x + L |x - m|^2 / 2 + rho |x - x_n|^2 / 2, within a radius of x_n:

    x <- Proj(x_n - (g + L (x_n - m)) / (L + rho)).

PSGD and SAG have L = 0, and their step is 1 / rho. So a method is a `Rule`: numbers, with no
loop. An engine applies it: compiled on linear models, and in array code on anything else.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from stepbench.points import Array


class Step(NamedTuple):
    """The settings of one step, or as arrays, of a batch of steps."""

    rho: Array
    #: The newest visit's weight in running means.
    weight: Array = 1.0
    radius: Array = math.inf


@dataclass(frozen=True)
class Rule:
    """
    Attributes
    ----------
    schedule : maps the steps' numbers n, from 1, and their staleness D_n to their settings.
    table : the means are over each component's latest visit, not running means.
    curvature : L.
    variational : on a dictionary problem, keep its exact surrogates instead of gradients.
    uses_staleness : D_n, the longest time since any component's last visit, is computed.
    """

    schedule: Callable[[Array, Array], Step]
    table: bool = False
    curvature: float = 0.0
    variational: bool = False
    uses_staleness: bool = False
