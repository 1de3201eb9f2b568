from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import Range, declare
from stepbench.options import Count, Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum
from stepbench.reference_solvers.sampling.compiled.corrected import compiled_svrg
from stepbench.reference_solvers.sampling.constants import Constants, svrg_step
from stepbench.reference_solvers.sampling.declarations import PROXIMAL_SAMPLING


@declare(**PROXIMAL_SAMPLING, tune={"step": Range(0.1, 30, unit=svrg_step)})
def svrg(
    problem: FiniteSum,
    x: Point,
    rng: Generator,
    *,
    step: Positive | None = None,
    period: Count | None = None,
    constants: Constants = "practical",
) -> Points:
    """Stochastic variance reduced gradient, which keeps no table.

    Every `period` visits, the current point becomes the snapshot s, and G = grad f(s) is formed
    from M component gradients. A visit to v takes two more:
    x <- Prox(x - step * (grad f_v(x) - grad f_v(s) + G)).

    Parameters
    ----------
    step : float, optional
        By default 1 / (2 L), with the L of `psgd`. In cyclic order and on a walk that mixes slowly,
        at most the step of `sag` or 1 / (K M), whichever is more; K is the curvature of the mean.
    period : int, optional
        The visits between snapshots. By default M.
    constants : {"practical", "theory"}
        `theory` has the paper's step 1 / (10 L), and its period 2 M.

    References
    ----------
    Johnson and Zhang, "Accelerating Stochastic Gradient Descent using Predictive Variance
    Reduction", NeurIPS 2013.
    Xiao and Zhang, "A Proximal Stochastic Gradient Method with Progressive Variance Reduction",
    SIAM J. Optim. 24(4), 2014.
    """
    if constants == "theory":
        step, period = step or 0.1 / problem.component_lipschitz, period or 2 * problem.components
    step, period = step or svrg_step(problem, x), period or problem.components
    if problem.offers("run_loop"):
        return compiled_svrg(problem, x, step, period)
    return plain_svrg(problem, x, step, period)


def plain_svrg(problem: FiniteSum, x: Point, step_size: float, period: int) -> Points:
    gradient, M = problem.component_gradient, problem.components
    while True:
        snapshot, mean = x, sum(gradient(x, v) / M for v in range(M))
        for _ in range(period):
            v = problem.visit()
            estimate = gradient(x, v) - gradient(snapshot, v) + mean
            x = problem.prox(x - step_size * estimate, step_size)
            yield x
