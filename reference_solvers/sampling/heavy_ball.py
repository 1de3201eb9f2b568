from itertools import count
from typing import Any

from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import Range, declare
from stepbench.options import BelowOne, NonNegative, Positive
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.sampling.compiled.moments import Moments, compiled_moments
from stepbench.reference_solvers.sampling.stream import (
    STREAMING,
    curvature,
    gradient_source,
    off_sums,
    on_sums,
)


def _inverse_curvature(problem: Any, start: Point) -> float:
    return 1 / curvature(problem, start)


@declare(
    **STREAMING,
    tune={
        "step": Range(1e-3, 10, unit=_inverse_curvature),
        "decay": Range(0.1, 1, unit=on_sums),
        "momentum": Range(0.2, 0.98, unit=off_sums),
    },
)
def heavy_ball(
    problem: Any,
    x: Point,
    rng: Generator,
    *,
    step: Positive | None = None,
    decay: NonNegative | None = None,
    momentum: BelowOne = 0.9,
) -> Points:
    """SGD with heavy-ball momentum, on the components of a finite sum, or else on full gradients.

    m <- momentum * m + g, and x <- Proj(x - step * n^-decay * m). Given a `step`, these are the
    iterates of PyTorch's SGD with momentum.

    Parameters
    ----------
    step : float, optional
        By default 1/L. Momentum adds up a finite sum's noise, so there it is at most
        (1 - momentum) / L, or with a decay three times that.
    decay : float, optional
        By default 0. On a finite sum with no `step`, 1/2.
    momentum : float
        How much of m a step keeps.

    References
    ----------
    Polyak, "Some Methods of Speeding up the Convergence of Iteration Methods", USSR Comput. Math.
    Math. Phys. 4(5), 1964.
    """
    if decay is None:
        decay = 0.5 if step is None and problem.offers("visit") else 0.0
    if step is None:
        share = (1 - momentum) * (3 if decay else 1) if problem.offers("visit") else 1
        step = min(share, 1) / curvature(problem, x)
    if problem.offers("run_loop"):
        rule = Moments(momentum, 0.0, 0.0, lambda n: (step * n**-decay, n), adaptive=False)
        return compiled_moments(problem, x, rule)
    return plain_heavy_ball(problem, x, step, decay, momentum)


def plain_heavy_ball(
    problem: Any, x: Point, step_size: float, decay: float, momentum: float
) -> Points:
    gradient, m = gradient_source(problem), 0 * x
    for n in count(1):
        m = momentum * m + gradient(x)
        x = problem.project(x - step_size / n**decay * m)
        yield x
