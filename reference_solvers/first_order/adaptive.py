import math

from numpy.random import Generator

from stepbench.core.points import Point, norm
from stepbench.core.solvers import declare
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.smooth import Smooth
from stepbench.reference_solvers.first_order.steps import (
    choose,
    holds_on_host,
    on_device,
    trial_step,
)

# The first step only probes the curvature, by a difference that must keep half its digits.
_PROBE = 1e-6


@declare(needs=["gradient", "prox"], epoch=1, in_place=False)
def pgd_adaptive(
    problem: Smooth, x: Point, rng: Generator, *, step: Positive | None = None
) -> Points:
    """Projected or proximal gradient descent whose step follows the curvature, with no values.

    x <- Prox(x - a_n g, a_n), with a_n = min(sqrt(1 + a_(n-1) / a_(n-2)) a_(n-1), |dx| / (2 |dg|))
    for the latest differences dx and dg. It can go uphill.

    Parameters
    ----------
    step : float, optional
        The first step size. By default 1e-6 / L, or 3e-4 / L in float32.

    References
    ----------
    Malitsky and Mishchenko, "Adaptive Gradient Descent without Descent", ICML 2020.
    """
    probe = max(_PROBE, math.sqrt(problem.backend.epsilon))
    step_size, growth = on_device(problem, float(step or probe * trial_step(problem, x))), math.inf
    gradient = problem.gradient(x)
    while True:
        previous, x = x, problem.prox(x - gradient * step_size, step_size)
        yield x
        if holds_on_host((distance := norm(x - previous)) == 0):
            return
        old_gradient, gradient = gradient, problem.gradient(x)
        change = norm(gradient - old_gradient)
        # Where the objective is linear, the curvature sets no limit.
        limit = choose(change > 0, distance, step_size) / choose(change > 0, 2 * change, probe)
        grown = choose(distance > 0, (1 + growth) ** 0.5 * step_size, step_size)
        next_size = choose(grown < limit, grown, limit)
        step_size, growth = next_size, next_size / step_size
