from numpy.random import Generator

from stepbench.points import Point, inner
from stepbench.protocols.problem import Points
from stepbench.protocols.smooth import Compact


def frank_wolfe(problem: Compact, x: Point, rng: Generator) -> Points:
    """The Frank-Wolfe method, which needs a bounded convex set and no projection.

    s minimizes g's over the set, and x <- x + c (s - x) with the short step
    c = min(1, g'(x - s) / (L |s - x|^2)).
    """
    linear_minimizer, lipschitz = problem.linear_minimizer, problem.lipschitz(x)
    while True:
        gradient = problem.gradient(x)
        direction = linear_minimizer(gradient) - x
        gap = -float(inner(gradient, direction))
        if gap <= 0:
            return
        x = x + min(1.0, gap / (lipschitz * float(inner(direction, direction)))) * direction
        yield x
