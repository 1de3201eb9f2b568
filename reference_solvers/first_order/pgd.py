from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import declare
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.smooth import Smooth
from stepbench.reference_solvers.first_order.steps import STEP_RANGE


@declare(needs=["gradient", "prox"], epoch=1, tune={"step": STEP_RANGE}, in_place=False)
def pgd(problem: Smooth, x: Point, rng: Generator, *, step: Positive | None = None) -> Points:
    """Projected or proximal gradient descent with a constant step, on all blocks jointly.

    x <- Prox(x - step * gradient(x), step). With no nonsmooth part, Prox is the projection.

    Parameters
    ----------
    step : float, optional
        The step size. By default 1/L, with L = `problem.lipschitz(start)`.

    References
    ----------
    Goldstein, "Convex Programming in Hilbert Space", Bull. Amer. Math. Soc. 70, 1964.
    """
    step = step or 1 / problem.lipschitz(x)
    while True:
        x = problem.prox(x - step * problem.gradient(x), step)
        yield x
