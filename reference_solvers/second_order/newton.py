from numpy.random import Generator

from stepbench.core.points import Array
from stepbench.core.solvers import declare
from stepbench.protocols.curvature import Curved
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.second_order.dense import solve_symmetric
from stepbench.reference_solvers.second_order.descent import length, require_unconstrained


@declare(needs=["hessian", "gradient"], epoch=1)
def newton(problem: Curved, x: Array, rng: Generator) -> Points:
    """Newton's method, with full steps and no safeguard.

    Solve H d = -g, and x <- x + d. Where H is indefinite it may go uphill, or to a saddle point.
    Where H is singular, d is the shortest solution.

    References
    ----------
    Nocedal and Wright, "Numerical Optimization", 2nd ed., Springer 2006, chapter 3.
    """
    require_unconstrained(problem)
    xp, hessian = problem.backend.xp, problem.hessian
    while length(gradient := problem.gradient(x)):
        previous, x = x, x - solve_symmetric(hessian(x), gradient, xp)
        yield x
        if xp.all(x == previous):
            return
