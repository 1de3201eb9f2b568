from itertools import count
from typing import Any, Literal

from numpy.random import Generator

from stepbench.core.points import Point, norm
from stepbench.core.solvers import declare
from stepbench.options import Flag, NonNegative, Positive
from stepbench.protocols.manifold import OnManifold
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.first_order.steps import STEP_RANGE

_MAY_LEAVE = (
    "its retraction can leave the manifold until steps are small, unless exact_retraction=true"
)


@declare(
    needs=["riemannian_gradient", "retract"], epoch=1, tune={"step": STEP_RANGE}, in_place=False
)
def rgd(problem: OnManifold, x: Point, rng: Generator, *, step: Positive | None = None) -> Points:
    """Riemannian gradient descent with a constant step.

    x <- Retract(x, -step * gradient(x)).

    Parameters
    ----------
    step : float, optional
        The step size. By default 1/L, with L = `problem.lipschitz(start)`.

    References
    ----------
    Absil, Mahony and Sepulchre, "Optimization Algorithms on Matrix Manifolds", Princeton 2008,
    chapter 4.
    """
    step = step or 1 / problem.lipschitz(x)
    while True:
        x = problem.retract(x, -step * problem.riemannian_gradient(x))
        yield x


@declare(
    needs=["riemannian_gradient", "retract", "manifold"],
    epoch=1,
    tune={"step": STEP_RANGE},
    in_place=False,
)
def inexact_rgd(
    problem: Any,
    x: Point,
    rng: Generator,
    *,
    step: Positive | None = None,
    relative_error: NonNegative = 0.1,
    error: NonNegative = 0.0,
    decay: NonNegative = 2.0,
    direction: Literal["random", "opposing"] = "random",
    exact_retraction: Flag = False,
) -> Points:
    """Riemannian gradient descent with approximate gradients and retractions.

    x <- Retract(x, -step * (g + e_n)), by the manifold's cheap retraction. e_n is a tangent vector
    of length relative_error * |g| + error / n^decay.

    Parameters
    ----------
    step : float, optional
        The step size. By default 1/L, with L = `problem.lipschitz(start)`.
    relative_error, error, decay : float
        The length of e_n.
    direction : {"random", "opposing"}
        Of e_n. Against g, it takes the most from a step's descent.
    exact_retraction : bool
        Use the exact retraction, so that only the gradient is inexact.

    References
    ----------
    Li, Balzano, Needell and Lyu, "Convergence and Complexity Guarantee for Inexact First-order
    Riemannian Optimization Algorithms", ICML 2024.
    """
    manifold = problem.manifold
    step = step or 1 / problem.lipschitz(x)
    if not exact_retraction:
        problem.remark(text=_MAY_LEAVE)
    for iteration in count(1):
        gradient = problem.riemannian_gradient(x)
        if relative_error or error:
            if direction == "opposing" and norm(gradient):
                noise = -gradient
            else:
                noise = manifold.tangent(
                    x, problem.backend.asarray(rng.standard_normal(gradient.shape))
                )
            length = relative_error * norm(gradient) + error * iteration**-decay
            gradient = gradient + length / norm(noise) * noise
        x = problem.retract(x, -step * gradient, exact=exact_retraction)
        yield x
