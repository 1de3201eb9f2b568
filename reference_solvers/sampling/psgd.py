from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.options import NonNegative, Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum
from stepbench.reference_solvers.sampling.engine import follow
from stepbench.reference_solvers.sampling.rule import Rule


def psgd(
    problem: FiniteSum,
    x: Point,
    rng: Generator,
    *,
    step: Positive | None = None,
    decay: NonNegative | None = None,
) -> Points:
    """Projected stochastic gradient descent, with the step `step` * n^-`decay`.

    The default step is 1/L. The default decay is the one that theory gives: 1/3 where each
    epoch visits every component once, and 1/2 otherwise.
    """
    rho = 1 / step if step else problem.component_lipschitz
    if decay is None:
        in_epochs = problem.components > 1 and problem.sampler.name in ("reshuffle", "cyclic")
        decay = 1 / 3 if in_epochs else 1 / 2
    return follow(Rule("newest", rho, decay=decay), problem, x)
