import math

from numpy.random import Generator

from stepbench.core.points import Array
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.curvature import Curved
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.second_order.dense import solve_if_definite
from stepbench.reference_solvers.second_order.descent import Descent


@declare(needs=["hessian", "objective", "gradient"], epoch=1, tune={"damping": Range(1e-6, 1e3)})
def levenberg_marquardt(
    problem: Curved, x: Array, rng: Generator, *, damping: Positive = 1.0
) -> Points:
    """Newton's method with Levenberg and Marquardt's damping, on the full Hessian.

    Solve (H + gamma I) d = -g, where gamma is quadrupled until the matrix is positive definite.
    With q the actual over the predicted decrease: take the step if q > 0.1; quadruple gamma if q <
    0.25; halve it if q > 0.75. A refused step is an iteration.

    Parameters
    ----------
    damping : float
        The first gamma.

    References
    ----------
    Marquardt, "An Algorithm for Least-Squares Estimation of Nonlinear Parameters", J. SIAM 11(2),
    1963.
    """
    state, xp = Descent(problem, x), problem.backend.xp
    hessian = problem.hessian(x)
    identity = xp.eye(x.shape[0], dtype=x.dtype, device=x.device)
    # In tiny units, a damping of 1 would round every step to nothing.
    damping = min(damping, 1e6 * float(xp.max(abs(hessian))) or damping)
    while state.goes_on:
        if state.x is not x:
            x = state.x
            hessian = problem.hessian(x)
        while (
            step := solve_if_definite(hessian + damping * identity, -state.gradient, xp)
        ) is None:
            damping *= 4
            if damping == math.inf:
                raise FloatingPointError("the Hessian is not finite")
        ratio = state.attempt(step, -float(step @ (state.gradient + hessian @ step / 2)), 0.1)
        if ratio < 0.25:
            damping *= 4
        elif ratio > 0.75:
            damping = max(damping / 2, problem.backend.tiny)
        yield state.x
