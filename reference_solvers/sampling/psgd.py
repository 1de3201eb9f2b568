from itertools import count

from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import Range, declare
from stepbench.options import NonNegative, Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum
from stepbench.reference_solvers.sampling.compiled.running import compiled_running
from stepbench.reference_solvers.sampling.constants import (
    component_curvature,
    component_step,
    is_in_epochs,
)
from stepbench.reference_solvers.sampling.declarations import PROXIMAL_SAMPLING


@declare(**PROXIMAL_SAMPLING, tune={"step": Range(0.02, 100, unit=component_step)})
def psgd(
    problem: FiniteSum,
    x: Point,
    rng: Generator,
    *,
    step: Positive | None = None,
    decay: NonNegative | None = None,
) -> Points:
    """Projected or proximal stochastic gradient descent.

    Step n visits a component v, and sets x <- Prox(x - step * n^-decay * grad f_v(x)). It weights
    all visits alike, so under a walk that favours some nodes it minimizes a weighted mean.

    Parameters
    ----------
    step : float, optional
        The first step size. By default 1/L, for the problem's `effective_lipschitz`, or else its
        bound on every component's curvature.
    decay : float, optional
        By default what theory gives: 1/3 where each epoch visits every component once, else 1/2.

    References
    ----------
    Robbins and Monro, "A Stochastic Approximation Method", Ann. Math. Statist. 22, 1951.
    Alacaoglu and Lyu, "Convergence of First-Order Methods for Constrained Nonconvex Optimization
    with Dependent Data", ICML 2023.
    """
    inverse_step = 1 / step if step else component_curvature(problem, x)
    if decay is None:
        decay = 1 / 3 if problem.components > 1 and is_in_epochs(problem) else 1 / 2
    if problem.offers("run_loop"):
        return compiled_running(problem, x, decay, rho=inverse_step)
    return plain_psgd(problem, x, 1 / inverse_step, decay)


def plain_psgd(problem: FiniteSum, x: Point, step_size: float, decay: float) -> Points:
    for n in count(1):
        v = problem.visit()
        step = step_size / n**decay
        x = problem.prox(x - step * problem.component_gradient(x, v), step)
        yield x
