from numpy.random import Generator

from stepbench.core.points import Point, inner
from stepbench.core.solvers import declare
from stepbench.options import Flag, Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.smooth import Smooth
from stepbench.reference_solvers.first_order.steps import STEP_RANGE, choose, on_device


@declare(needs=["gradient", "prox"], epoch=1, tune={"step": STEP_RANGE}, in_place=False)
def pgd_momentum(
    problem: Smooth, x: Point, rng: Generator, *, step: Positive | None = None, restart: Flag = True
) -> Points:
    """Projected or proximal gradient descent with Nesterov's momentum (FISTA), and restarts.

    x+ = Prox(y - step * gradient(y), step), t+ = (1 + sqrt(1 + 4 t^2)) / 2, and y+ = x+ + (t - 1)
    (x+ - x) / t+. The point y may lie outside the set.

    Parameters
    ----------
    step : float, optional
        The step size. By default 1/L, with L = `problem.lipschitz(start)`.
    restart : bool
        Return to t = 1 whenever (y - x+)'(x+ - x) > 0.

    References
    ----------
    Beck and Teboulle, "A Fast Iterative Shrinkage-Thresholding Algorithm for Linear Inverse
    Problems", SIAM J. Imaging Sci. 2(1), 2009.
    O'Donoghue and Candes, "Adaptive Restart for Accelerated Gradient Schemes", Found. Comput. Math.
    15, 2015.
    """
    step = step or 1 / problem.lipschitz(x)
    ahead, t = x, on_device(problem, 1.0)
    while True:
        previous, x = x, problem.prox(ahead - step * problem.gradient(ahead), step)
        move, t_next = x - previous, (1 + (1 + 4 * t * t) ** 0.5) / 2
        if restart:
            uphill = inner(ahead - x, move) > 0
            t, t_next = choose(uphill, 1.0, t), choose(uphill, 1.0, t_next)
        ahead, t = x + move * ((t - 1) / t_next), t_next
        yield x
