"""One form for all the sampling methods.

Each keeps a mean gradient g and a mean point m of the visits so far, and steps to the minimizer
of g'x + L |x - m|^2 / 2 + rho |x - x_n|^2 / 2, within a radius of x_n:

    x <- Proj(x_n - (g + L (x_n - m)) / (L + rho)).

PSGD and SAG have L = 0, and their step is 1 / rho. So a method is a `Rule`: numbers, with no
loop. An engine applies it: compiled on linear models, and in array code on anything else.
"""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Rule:
    """
    Attributes
    ----------
    means : `table` takes them over each component's latest visit. `running` gives visit n the
        weight n^-decay. `newest` takes that visit alone, and lets the step fall as n^-decay.
    curvature : L.
    staleness : rho grows by this times D_n, the longest time since any component's last visit.
    radius : at step n, it is multiplied by n^-decay.
    log_decay : and on a dictionary problem, by log(n + 1)^-log_decay.
    variational : on a dictionary problem, keep its exact surrogates instead of gradients.
    """

    means: Literal["table", "running", "newest"]
    rho: float
    curvature: float = 0.0
    decay: float = 0.0
    staleness: float = 0.0
    radius: float = math.inf
    log_decay: float = 0.0
    variational: bool = False
