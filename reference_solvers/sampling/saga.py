from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum
from stepbench.reference_solvers.sampling.compiled.corrected import compiled_saga
from stepbench.reference_solvers.sampling.constants import Constants, saga_step
from stepbench.reference_solvers.sampling.declarations import PROXIMAL_SAMPLING
from stepbench.reference_solvers.sampling.memory import Table


@declare(**PROXIMAL_SAMPLING, tune={"step": Range(0.1, 30, unit=saga_step)})
def saga(
    problem: FiniteSum,
    x: Point,
    rng: Generator,
    *,
    step: Positive | None = None,
    constants: Constants = "practical",
) -> Points:
    """SAGA: `sag` with an unbiased estimate of the gradient.

    A visit to v sets x <- Prox(x - step * (grad f_v(x) - g_v + mean(g))), and then stores that
    gradient as g_v. The table is filled at the start. On a linear model it holds one number per
    row, and the ridge stays out of it and acts at the current point, as the authors advise.

    Parameters
    ----------
    step : float, optional
        By default 1 / (2 L), with the bound L on every component's curvature. In cyclic order and
        on a walk that mixes slowly, half the step of `sag`.
    constants : {"practical", "theory"}
        `theory` has the step 1 / (3 L), which is proved for independent visits only.

    References
    ----------
    Defazio, Bach and Lacoste-Julien, "SAGA: A Fast Incremental Gradient Method with Support for
    Non-Strongly Convex Composite Objectives", NeurIPS 2014.
    """
    if step is None:
        step = (
            1 / (3 * problem.component_lipschitz)
            if constants == "theory"
            else saga_step(problem, x)
        )
    if problem.offers("run_loop"):
        return compiled_saga(problem, x, step)
    return plain_saga(problem, x, step)


def plain_saga(problem: FiniteSum, x: Point, step_size: float) -> Points:
    gradients = Table(problem.components, lambda v: problem.component_gradient(x, v))
    while True:
        v = problem.visit()
        gradient = problem.component_gradient(x, v)
        x = problem.prox(x - step_size * (gradient - gradients[v] + gradients.mean), step_size)
        gradients[v] = gradient
        yield x
