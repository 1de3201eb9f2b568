from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum
from stepbench.reference_solvers.sampling.compiled.tables import compiled_table
from stepbench.reference_solvers.sampling.declarations import SAMPLING, component_step
from stepbench.reference_solvers.sampling.memory import Staleness, Table


@declare(**SAMPLING, tune={"step": Range(1e-3, 8, unit=component_step)})
def sag(problem: FiniteSum, x: Point, rng: Generator, *, step: Positive | None = None) -> Points:
    """Stochastic average gradient.

    A visit to v sets g_v = grad f_v(x), and x <- Proj(x - step * mean(g)). The table is filled at
    the start. On a linear model it holds one number per row, and the ridge stays out of it and
    acts at the current point, as the authors advise.

    Parameters
    ----------
    step : float, optional
        By default 1/L for independent visits. That diverges in other orders, which get
        1 / (L max(M, target time)).

    References
    ----------
    Le Roux, Schmidt and Bach, "A Stochastic Gradient Method with an Exponential Convergence Rate
    for Finite Training Sets", NeurIPS 2012.
    """
    inverse_step = 1 / step if step else problem.component_lipschitz
    if not step and problem.sampler.name != "iid":
        inverse_step *= max(problem.components, problem.sampler.target_time)
    if problem.offers("run_loop"):
        return compiled_table(problem, x, rho=inverse_step)
    return plain_sag(problem, x, 1 / inverse_step)


def plain_sag(problem: FiniteSum, x: Point, step_size: float) -> Points:
    gradients = Table(problem.components, lambda v: problem.component_gradient(x, v))
    while True:
        v = problem.visit()
        gradients[v] = problem.component_gradient(x, v)
        x = problem.project(x - step_size * gradients.mean)
        yield x


@declare(**SAMPLING, tune={"hitting_time": Range(0.01, 10, lambda problem, _: problem.components)})
def mc_sag(
    problem: FiniteSum, x: Point, rng: Generator, *, hitting_time: Positive | None = None
) -> Points:
    """Markov chain SAG, whose step shrinks while a component goes unvisited.

    This is `sag` with the step size 1 / (2 L (hitting_time + D_n)), where D_n is the longest time
    since any component's last visit.

    Parameters
    ----------
    hitting_time : float, optional
        By default the sampler's: the most steps expected from one component to another.

    References
    ----------
    Even, "Stochastic Gradient Descent under Markovian Sampling Schemes", ICML 2023.
    """
    L, hitting_time = problem.component_lipschitz, hitting_time or problem.sampler.hitting_time
    if problem.offers("run_loop"):
        return compiled_table(problem, x, rho=2 * L * hitting_time, staleness=2 * L)
    return plain_mc_sag(problem, x, L, hitting_time)


def plain_mc_sag(problem: FiniteSum, x: Point, L: float, hitting_time: float) -> Points:
    gradients = Table(problem.components, lambda v: problem.component_gradient(x, v))
    staleness = Staleness(problem.components)
    while True:
        v = problem.visit()
        gradients[v] = problem.component_gradient(x, v)
        step_size = 1 / (2 * L * (hitting_time + staleness.after(v)))
        x = problem.project(x - step_size * gradients.mean)
        yield x
