from functools import partial

from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.curvature import Curved
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.second_order.conjugate_gradients import truncated_cg
from stepbench.reference_solvers.second_order.descent import descent_from


@declare(needs=["objective", "gradient"], epoch=1, tune={"radius": Range(1e-2, 1e3)})
def trust_region(problem: Curved, x: Point, rng: Generator, *, radius: Positive = 1.0) -> Points:
    """A trust-region Newton method, whose steps come from Steihaug's truncated CG.

    Minimize the quadratic model within |d| <= r. With q the actual over the predicted decrease:
    take the step if q > 0.1; quarter r if q < 0.25; double it if q > 0.75 and the step reached the
    boundary. A refused step is an iteration.

    Parameters
    ----------
    radius : float
        The first r.

    References
    ----------
    Steihaug, "The Conjugate Gradient Method and Trust Regions in Large Scale Optimization", SIAM J.
    Numer. Anal. 20(3), 1983.
    """
    state = descent_from(problem, x, "hessian_product")
    for _ in state.iterations():
        times = partial(state.model.hessian_product, state.x)
        step = truncated_cg(times, state.gradient, state.forcing, problem.backend, radius=radius)
        ratio = state.attempt(step.vector, step.decrease, 0.1)
        if ratio < 0.25:
            radius /= 4
        elif ratio > 0.75 and step.at_boundary:
            radius *= 2
        yield state.point
