from numpy.random import Generator

from stepbench.core.points import Point, inner
from stepbench.core.solvers import declare
from stepbench.protocols.problem import Points
from stepbench.protocols.smooth import Compact
from stepbench.reference_solvers.first_order.steps import choose, holds_on_host


@declare(needs=["linear_minimizer", "gradient"], epoch=1, in_place=False)
def frank_wolfe(problem: Compact, x: Point, rng: Generator) -> Points:
    """The Frank-Wolfe method, which needs a bounded convex set and no projection.

    s minimizes g's over the set, and x <- x + c (s - x) with the short step
    c = min(1, g'(x - s) / (L |s - x|^2)).

    References
    ----------
    Frank and Wolfe, "An Algorithm for Quadratic Programming", Naval Res. Logist. Quart. 3, 1956.
    """
    lipschitz = problem.lipschitz(x)
    while True:
        gradient = problem.gradient(x)
        direction = problem.linear_minimizer(gradient) - x
        gap, curvature = -inner(gradient, direction), lipschitz * inner(direction, direction)
        if holds_on_host(gap <= 0):
            return
        x = x + direction * choose(gap <= 0, 0.0, gap / choose(gap > curvature, gap, curvature))
        yield x
