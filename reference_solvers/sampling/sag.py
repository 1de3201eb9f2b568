from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum
from stepbench.reference_solvers.sampling.compiled.tables import compiled_table
from stepbench.reference_solvers.sampling.constants import Constants, is_independent, sag_step
from stepbench.reference_solvers.sampling.declarations import SAMPLING
from stepbench.reference_solvers.sampling.memory import Staleness, Table


@declare(**SAMPLING, tune={"step": Range(0.1, 30, unit=sag_step)})
def sag(
    problem: FiniteSum,
    x: Point,
    rng: Generator,
    *,
    step: Positive | None = None,
    constants: Constants = "practical",
) -> Points:
    """Stochastic average gradient.

    A visit to v sets g_v = grad f_v(x), and x <- Proj(x - step * mean(g)). The table is filled at
    the start. On a linear model it holds one number per row, and the ridge stays out of it and
    acts at the current point, as the authors advise.

    Parameters
    ----------
    step : float, optional
        By default 1/L for independent visits, with the bound L on every component's curvature. In
        other orders that diverges, so it is at most 3 / (K T). K is the curvature of the mean, and
        T is M, or on a walk the target time if that is longer. Cyclic order has 2 in place of 3.
    constants : {"practical", "theory"}
        `theory` has the step 1 / (16 L) for independent visits, else 1 / (L max(M, target time)).

    References
    ----------
    Le Roux, Schmidt and Bach, "A Stochastic Gradient Method with an Exponential Convergence Rate
    for Finite Training Sets", NeurIPS 2012.
    """
    if step is None and constants == "theory":
        wait = (
            16 if is_independent(problem) else max(problem.components, problem.sampler.target_time)
        )
        step = 1 / (problem.component_lipschitz * wait)
    step = step or sag_step(problem, x)
    if problem.offers("run_loop"):
        return compiled_table(problem, x, rho=1 / step)
    return plain_sag(problem, x, step)


def plain_sag(problem: FiniteSum, x: Point, step_size: float) -> Points:
    gradients = Table(problem.components, lambda v: problem.component_gradient(x, v))
    while True:
        v = problem.visit()
        gradients[v] = problem.component_gradient(x, v)
        x = problem.project(x - step_size * gradients.mean)
        yield x


def _mc_sag_curvature(problem: FiniteSum, start: Point, hitting_time: float | None = None) -> float:
    """After the first epoch D_n >= M - 1, so with this L no later step exceeds that of `sag`."""
    wait = (hitting_time or problem.sampler.hitting_time) + problem.components - 1
    return 1 / (2 * wait * sag_step(problem, start, hitting_time))


@declare(**SAMPLING, tune={"lipschitz": Range(0.01, 10, unit=_mc_sag_curvature)})
def mc_sag(
    problem: FiniteSum,
    x: Point,
    rng: Generator,
    *,
    hitting_time: Positive | None = None,
    lipschitz: Positive | None = None,
    constants: Constants = "practical",
) -> Points:
    """Markov chain SAG, whose step shrinks while a component goes unvisited.

    This is `sag` with the step size 1 / (2 L (hitting_time + D_n)), where D_n is the longest time
    since any component's last visit.

    Parameters
    ----------
    hitting_time : float, optional
        By default the sampler's: the most steps expected from one component to another.
    lipschitz : float, optional
        L. By default the value that gives the step of `sag` when D_n = M - 1.
    constants : {"practical", "theory"}
        `theory` takes for L the problem's bound on every component's curvature.

    References
    ----------
    Even, "Stochastic Gradient Descent under Markovian Sampling Schemes", ICML 2023.
    """
    if lipschitz is None and constants == "theory":
        lipschitz = problem.component_lipschitz
    hitting_time = hitting_time or problem.sampler.hitting_time
    L = lipschitz or _mc_sag_curvature(problem, x, hitting_time)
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
