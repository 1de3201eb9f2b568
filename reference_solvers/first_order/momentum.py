import math

from numpy.random import Generator

from stepbench.options import Positive
from stepbench.points import Point, inner
from stepbench.protocols.problem import Points
from stepbench.protocols.smooth import Smooth


def pgd_momentum(
    problem: Smooth, x: Point, rng: Generator, *, step: Positive | None = None, restart: bool = True
) -> Points:
    """Projected gradient descent with Nesterov's momentum (FISTA), and restarts.

    x+ = Proj(y - step * gradient(y)); t+ = (1 + sqrt(1 + 4 t^2)) / 2;
    y+ = x+ + (t - 1) (x+ - x) / t+. With `restart`, t returns to 1 whenever
    (y - x+)'(x+ - x) > 0 (O'Donoghue and Candes). The point y may lie outside the set.
    The default step is that of `pgd`.
    """
    step = step or 1 / problem.lipschitz(x)
    ahead, t = x, 1.0
    while True:
        previous, x = x, problem.project(ahead - step * problem.gradient(ahead))
        move = x - previous
        if restart and float(inner(ahead - x, move)) > 0:
            ahead, t = x, 1.0
        else:
            t_next = (1 + math.sqrt(1 + 4 * t * t)) / 2
            ahead, t = x + (t - 1) / t_next * move, t_next
        yield x
