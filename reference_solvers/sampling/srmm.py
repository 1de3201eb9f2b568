from itertools import count

from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.core.solvers import Range, declare
from stepbench.options import NonNegative, Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum
from stepbench.reference_solvers.sampling.compiled.running import compiled_running
from stepbench.reference_solvers.sampling.constants import component_curvature
from stepbench.reference_solvers.sampling.declarations import PROXIMAL_SAMPLING


@declare(**PROXIMAL_SAMPLING, tune={"lipschitz": Range(1e-3, 2, unit=component_curvature)})
def srmm(
    problem: FiniteSum,
    x: Point,
    rng: Generator,
    *,
    decay: NonNegative = 0.5,
    rho: NonNegative | None = None,
    lipschitz: Positive | None = None,
) -> Points:
    """Stochastic regularized majorization-minimization: running means of surrogates, no table.

    The means g of gradients and m of points give visit n the weight w = n^-decay, and
    x <- Prox((rho x + L m - g) / (L + rho)). With rho = 0 and no constraint, these are the
    iterates of `psgd` with the step size w / L.

    Parameters
    ----------
    decay : float
        How fast the weight of a new visit falls.
    rho : float, optional
        The weight of the proximal term. By default L.
    lipschitz : float, optional
        L. By default as for `psgd`.

    References
    ----------
    Lyu, "Stochastic Regularized Block Majorization-Minimization with Weakly Convex and
    Multi-Convex Surrogates", JMLR, 2024.
    """
    L = lipschitz or component_curvature(problem, x)
    rho = L if rho is None else rho
    if problem.offers("run_loop"):
        return compiled_running(problem, x, decay, rho, L)
    return plain_srmm(problem, x, decay, rho, L)


def plain_srmm(problem: FiniteSum, x: Point, decay: float, rho: float, L: float) -> Points:
    mean_gradient, mean_point = 0 * x, x
    for n in count(1):
        v, weight = problem.visit(), n**-decay
        mean_gradient = mean_gradient + weight * (problem.component_gradient(x, v) - mean_gradient)
        mean_point = mean_point + weight * (x - mean_point)
        x = problem.prox(x - (mean_gradient + L * (x - mean_point)) / (L + rho), 1 / (L + rho))
        yield x
