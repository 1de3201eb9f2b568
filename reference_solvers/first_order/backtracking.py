from numpy.random import Generator

from stepbench.core.points import Point, inner
from stepbench.core.solvers import declare
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.smooth import Smooth
from stepbench.reference_solvers.first_order.steps import trial_step

_MOST_HALVINGS = 100


@declare(needs=["objective", "gradient", "prox"], epoch=1)
def pgd_backtracking(
    problem: Smooth, x: Point, rng: Generator, *, step: Positive | None = None
) -> Points:
    """Projected or proximal gradient descent with a line search.

    Double the step a, then halve it until f(x + d) <= f(x) + g'd + d'd / (2a), where
    d = Proj(x - a g) - x. It never raises the objective, and stops when rounding leaves no step.
    With a nonsmooth part, d = Prox(x - a g, a) - x, and g gains that part's subgradient at x + d,
    so that the test is f(x + d) <= f(x) - d'd / (2a).

    Parameters
    ----------
    step : float, optional
        The step size before the first doubling. By default 1/L.

    References
    ----------
    Beck and Teboulle, "A Fast Iterative Shrinkage-Thresholding Algorithm for Linear Inverse
    Problems", SIAM J. Imaging Sci. 2(1), 2009.
    """
    step, value = step or trial_step(problem, x), problem.objective(x)
    while found := backtrack(problem, x, value, problem.gradient(x), 2 * step):
        x, value, step = found
        yield x


def backtrack(
    problem: Smooth, x: Point, value: float, gradient: Point, step: float
) -> tuple[Point, float, float] | None:
    """The next point with its value and its step size, unless rounding leaves no step."""
    for _ in range(_MOST_HALVINGS):
        trial = problem.prox(x - step * gradient, step)
        move, trial_value = trial - x, problem.objective(trial)
        squared = float(inner(move, move))
        slope = -squared / step if problem.nonsmooth else float(inner(gradient, move))
        if trial_value <= value + slope + squared / (2 * step):
            return (trial, trial_value, step) if squared else None
        step /= 2
    return None
