import math

from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.rounding import in_precision
from stepbench.core.solvers import declare
from stepbench.kernels.spaces import unflatten
from stepbench.protocols.curvature import Curved
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.second_order.dense import solve_symmetric
from stepbench.reference_solvers.second_order.descent import descent_from
from stepbench.reference_solvers.second_order.flat import as_vector_problem, length

# What a Hessian from differences cannot tell from zero, relative to its norm.
_DIFFERENCES = 1e-9


@declare(needs=["gradient"], epoch=1)
def newton(problem: Curved, x: Point, rng: Generator) -> Points:
    """Newton's method, with full steps and no safeguard.

    Solve H d = -g, and x <- x + d. Where H is indefinite it may go uphill, or to a saddle point.
    Where H is singular, d is the shortest solution.

    References
    ----------
    Nocedal and Wright, "Numerical Optimization", 2nd ed., Springer 2006, chapter 3.
    """
    if problem.constrained:
        return _on_faces(problem, x)
    return _unconstrained(problem, x)


def _unconstrained(problem: Curved, start: Point) -> Points:
    (flat, x), xp = as_vector_problem(problem, start, "hessian"), problem.backend.xp
    noise = 0.0 if problem.offers("hessian") else in_precision(_DIFFERENCES, problem.backend)
    while length(gradient := flat.gradient(x)):
        previous, x = x, x - solve_symmetric(flat.hessian(x), gradient, xp, noise)
        yield unflatten(x, start, xp)
        if xp.all(x == previous):
            return


def _on_faces(problem: Curved, start: Point) -> Points:
    state = descent_from(problem, start, "hessian")
    noise = in_precision(_DIFFERENCES, problem.backend)
    for _ in state.iterations():
        step = -solve_symmetric(
            state.model.hessian(state.x), state.gradient, problem.backend.xp, noise
        )
        state.attempt(step, abs(float(step @ state.gradient)), least_ratio=-math.inf)
        yield state.point
