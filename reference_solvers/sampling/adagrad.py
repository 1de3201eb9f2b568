from typing import Any

from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.sampling.compiled.moments import Moments, compiled_moments
from stepbench.reference_solvers.sampling.stream import (
    STREAMING,
    entry_scale,
    gradient_source,
    harmless_epsilon,
    weighted_projection,
)


@declare(**STREAMING, tune={"step": Range(0.01, 30, unit=entry_scale)})
def adagrad(
    problem: Any,
    x: Point,
    rng: Generator,
    *,
    step: Positive | None = None,
    epsilon: Positive | None = None,
) -> Points:
    """Diagonal AdaGrad, on the components of a finite sum, or else on full gradients.

    s <- s + g^2, entry by entry, and x <- Proj(x - step * g / (sqrt(s) + epsilon)). The projection
    weights each entry by that divisor. Given a `step`, these are the iterates of PyTorch's Adagrad.

    Parameters
    ----------
    step : float, optional
        By default an entry's scale, as in `adam`; on a finite sum, 1.5 times that.
    epsilon : float, optional
        By default 1e-10, or less where the objective's units are so small that it would matter.

    References
    ----------
    Duchi, Hazan and Singer, "Adaptive Subgradient Methods for Online Learning and Stochastic
    Optimization", JMLR 12, 2011.
    """
    step = step or entry_scale(problem, x) * (1.5 if problem.offers("visit") else 1.0)
    epsilon = epsilon or harmless_epsilon(problem, x, step, 1e-10)
    if problem.offers("run_loop"):
        return compiled_moments(
            problem, x, Moments(0.0, 1.0, epsilon, lambda n: (0 * n + step, 0 * n + 1))
        )
    return plain_adagrad(problem, x, step, epsilon)


def plain_adagrad(problem: Any, x: Point, step_size: float, epsilon: float) -> Points:
    gradient, project = gradient_source(problem), weighted_projection(problem, x)
    squares = 0 * x
    while True:
        g = gradient(x)
        squares = squares + g * g
        divisor = squares**0.5 + epsilon
        x = project(x, x - step_size * g / divisor, divisor)
        yield x
