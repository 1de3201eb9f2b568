from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum
from stepbench.reference_solvers.sampling.engine import follow
from stepbench.reference_solvers.sampling.rule import Rule


def sag(problem: FiniteSum, x: Point, rng: Generator, *, step: Positive | None = None) -> Points:
    """Stochastic average gradient (Le Roux, Schmidt and Bach, 2012).

    x <- Proj(x - step * mean of each component's latest gradient). The default step is 1/L for
    independent visits. That diverges in other orders, which get 1 / (L max(M, target time)).
    """
    rho = 1 / step if step else problem.component_lipschitz
    if not step and problem.sampler.name != "iid":
        rho *= max(problem.components, problem.sampler.target_time)
    return follow(Rule("table", rho), problem, x)


def mc_sag(
    problem: FiniteSum, x: Point, rng: Generator, *, hitting_time: Positive | None = None
) -> Points:
    """Markov chain SAG, with the step 1 / (2 L (hitting time + D_n)).

    D_n is the longest time since any component's last visit.
    """
    L = problem.component_lipschitz
    wait = hitting_time or problem.sampler.hitting_time
    return follow(Rule("table", 2 * L * wait, staleness=2 * L), problem, x)
