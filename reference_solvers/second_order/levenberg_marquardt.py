import math

from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.curvature import Curved
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.second_order.dense import solve_if_definite
from stepbench.reference_solvers.second_order.descent import descent_from

# Small enough to solve most convex problems as Newton's method would.
_FIRST_DAMPING = 1e-6


def _curvature(problem: Curved, start: Point) -> float:
    return float(problem.lipschitz(start))


@declare(
    needs=["objective", "gradient"], epoch=1, tune={"damping": Range(1e-10, 1, unit=_curvature)}
)
def levenberg_marquardt(
    problem: Curved, x: Point, rng: Generator, *, damping: Positive | None = None
) -> Points:
    """Newton's method with Levenberg and Marquardt's damping, on the full Hessian.

    Solve (H + gamma I) d = -g, where gamma is quadrupled until the matrix is positive definite.
    With q the actual over the predicted decrease: take the step if q > 0.1; quadruple gamma if q <
    0.25; halve it if q > 0.75. A refused step is an iteration.

    Parameters
    ----------
    damping : float, optional
        The first gamma. By default 1e-6 times the Hessian's largest entry.

    References
    ----------
    Marquardt, "An Algorithm for Least-Squares Estimation of Nonlinear Parameters", J. SIAM 11(2),
    1963.
    """
    state, xp = descent_from(problem, x, "hessian"), problem.backend.xp
    model = formed_at = None
    for _ in state.iterations():
        if model is not state.model or formed_at is not state.x:
            model, formed_at, hessian = state.model, state.x, state.model.hessian(state.x)
        identity = xp.eye(hessian.shape[0], dtype=hessian.dtype, device=hessian.device)
        damping = damping or _FIRST_DAMPING * float(xp.max(abs(hessian))) or state.grad_norm or 1.0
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
        yield state.point
