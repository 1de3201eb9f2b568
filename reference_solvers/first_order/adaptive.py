import math

from numpy.random import Generator

from stepbench.options import Positive
from stepbench.points import Point, norm
from stepbench.protocols.problem import Points
from stepbench.protocols.smooth import Smooth
from stepbench.reference_solvers.first_order.steps import trial_step

# The first step only probes the curvature.
_PROBE = 1e-6


def pgd_adaptive(
    problem: Smooth, x: Point, rng: Generator, *, step: Positive | None = None
) -> Points:
    """Projected gradient descent whose step follows the local curvature, with no function values.

    a_n = min(sqrt(1 + a_(n-1) / a_(n-2)) a_(n-1), |dx| / (2 |dg|)), for the latest differences
    dx and dg. `step` is the first, by default 1e-6 / L. It can go uphill. Malitsky and
    Mishchenko, "Adaptive Gradient Descent without Descent", ICML 2020.
    """
    step, growth = step or _PROBE * trial_step(problem, x), math.inf
    gradient = problem.gradient(x)
    while True:
        previous, x = x, problem.project(x - step * gradient)
        yield x
        if not (distance := float(norm(x - previous))):
            return
        old_gradient, gradient = gradient, problem.gradient(x)
        change = float(norm(gradient - old_gradient))
        # Where the objective is linear, the curvature sets no limit.
        limit = distance / (2 * change) if change else step / _PROBE
        next_step = min(math.sqrt(1 + growth) * step, limit)
        step, growth = next_step, next_step / step
