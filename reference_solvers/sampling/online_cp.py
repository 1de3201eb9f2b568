import math
from itertools import count

from numpy.random import Generator

from stepbench.core.points import Blocks, Point
from stepbench.core.solvers import Range, declare
from stepbench.options import NonNegative, Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import DictionarySum
from stepbench.reference_solvers.sampling.subproblems import lower_surrogate


@declare(
    needs=("component_surrogate", "visit"),
    epoch="components",
    tune={"decay": Range(0.3, 1.15)},
    in_place=False,
)
def online_cp(
    problem: DictionarySum,
    x: Point,
    rng: Generator,
    *,
    decay: NonNegative = 0.75,
    radius: Positive = 10.0,
) -> Points:
    """Online CP dictionary learning; with one factor, online NMF.

    Running means of A = H H' and B = X H' give visit n the weight w = n^-decay. Each factor then
    lowers tr(D A D')/2 - tr(D'B), moving at most radius * w / log(n + 1).

    Parameters
    ----------
    decay : float
        How fast the weight of a new visit falls.
    radius : float
        The scale of the bound on a step.

    References
    ----------
    Lyu, Strohmeier and Needell, "Online Nonnegative CP-dictionary Learning for Markovian Data",
    JMLR 23(148), 2022.
    """
    surrogate: Point = 0.0
    for n in count(1):
        v, weight = problem.visit(), n**-decay
        surrogate = surrogate + weight * (Blocks(problem.component_surrogate(x, v)) - surrogate)
        x = lower_surrogate(problem, x, surrogate, 0.0, radius * weight / math.log(n + 1))
        yield x
