from itertools import count
from typing import Any

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array, Point
from stepbench.core.solvers import Range, declare
from stepbench.options import BelowOne, NonNegative, Positive
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.sampling.compiled.moments import Moments, compiled_moments
from stepbench.reference_solvers.sampling.stream import (
    STREAMING,
    entry_scale,
    gradient_source,
    harmless_epsilon,
    off_sums,
    on_sums,
    weighted_projection,
)


@declare(
    **STREAMING,
    tune={
        "step": Range(1e-4, 3, unit=entry_scale),
        "decay": Range(0.1, 1, unit=on_sums),
        "beta1": Range(0.2, 0.98, unit=off_sums),
    },
)
def adam(
    problem: Any,
    x: Point,
    rng: Generator,
    *,
    step: Positive | None = None,
    decay: NonNegative | None = None,
    beta1: BelowOne = 0.9,
    beta2: BelowOne = 0.999,
    epsilon: Positive | None = None,
) -> Points:
    """Adam, on the components of a finite sum, or else on full gradients.

    m <- beta1 m + (1 - beta1) g and v <- beta2 v + (1 - beta2) g^2, entry by entry. With each
    divided by 1 - beta^n, x <- Proj(x - step * n^-decay * m / (sqrt(v) + epsilon)). The projection
    weights each entry by that divisor. Given a `step`, these are the iterates of PyTorch's Adam.

    Parameters
    ----------
    step : float, optional
        By default a multiple of an entry's scale: 1.5 with a decay; else 0.3, or 0.02 on a finite
        sum. That scale is the root mean square of the start's entries, or of a gradient step of
        1/L if that is more.
    decay : float, optional
        By default 0. On a finite sum with no `step`, 1/2, as in the paper's logistic regression.
    beta1, beta2 : float
        How much of m and of v a step keeps.
    epsilon : float, optional
        By default 1e-8, or less where the objective's units are so small that it would matter.

    References
    ----------
    Kingma and Ba, "Adam: A Method for Stochastic Optimization", ICLR 2015.
    """
    if decay is None:
        decay = 0.5 if step is None and problem.offers("visit") else 0.0
    step = step or entry_scale(problem, x) * (
        1.5 if decay else 0.02 if problem.offers("visit") else 0.3
    )
    epsilon = epsilon or harmless_epsilon(problem, x, step, 1e-8)
    if not problem.offers("run_loop"):
        return plain_adam(problem, x, step, decay, beta1, beta2, epsilon)

    def schedule(n: Array) -> tuple[Array, Array]:
        return step * n**-decay * (1 - beta1) / (1 - beta1**n), np.sqrt(
            (1 - beta2) / (1 - beta2**n)
        )

    return compiled_moments(problem, x, Moments(beta1, beta2, epsilon, schedule))


def plain_adam(
    problem: Any,
    x: Point,
    step_size: float,
    decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> Points:
    gradient, project = gradient_source(problem), weighted_projection(problem, x)
    m = v = 0 * x
    for n in count(1):
        g = gradient(x)
        m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g * g
        divisor = (v / (1 - beta2**n)) ** 0.5 + epsilon
        x = project(x, x - step_size / n**decay / (1 - beta1**n) * m / divisor, divisor)
        yield x
