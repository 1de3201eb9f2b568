import math
from itertools import count
from typing import Literal, cast

from numpy.random import Generator

from stepbench.core.points import Blocks, Point
from stepbench.core.solvers import Range, declare
from stepbench.options import NonNegative, Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import DictionarySum, FiniteSum
from stepbench.reference_solvers.sampling.compiled.tables import compiled_table
from stepbench.reference_solvers.sampling.declarations import SAMPLING, component_curvature
from stepbench.reference_solvers.sampling.memory import Staleness, Table
from stepbench.reference_solvers.sampling.subproblems import lower_surrogate, project_within


@declare(**SAMPLING, tune={"lipschitz": Range(1e-3, 2, unit=component_curvature)})
def miso(
    problem: FiniteSum, x: Point, rng: Generator, *, lipschitz: Positive | None = None
) -> Points:
    """Minimization by incremental surrogate optimization. It stores a point per component.

    A visit to v sets x_v = x and g_v = grad f_v(x), which give the surrogate
    g_v'(y - x_v) + L |y - x_v|^2 / 2. The mean of all surrogates is least at
    x <- Proj(mean(x_v) - mean(g_v) / L). A dictionary problem has exact surrogates, which are
    used instead.

    Parameters
    ----------
    lipschitz : float, optional
        L. By default the problem's bound on every component's curvature.

    References
    ----------
    Mairal, "Incremental Majorization-Minimization Optimization with Application to Large-Scale
    Machine Learning", SIAM J. Optim. 25(2), 2015.
    """
    if problem.offers("run_loop") or problem.offers("component_surrogate"):
        return rmiso(problem, x, rng, rho=0.0, lipschitz=lipschitz)
    return plain_miso(problem, x, lipschitz or problem.component_lipschitz)


def plain_miso(problem: FiniteSum, x: Point, L: float) -> Points:
    gradients = Table(problem.components, lambda v: problem.component_gradient(x, v))
    points = Table(problem.components, lambda v: x)
    while True:
        v = problem.visit()
        gradients[v], points[v] = problem.component_gradient(x, v), x
        x = problem.project(points.mean - gradients.mean / L)
        yield x


@declare(**SAMPLING, tune={"rho": Range(0.01, 1000, unit=component_curvature)})
def rmiso(
    problem: FiniteSum,
    x: Point,
    rng: Generator,
    *,
    variant: Literal["constant", "dynamic", "radius"] = "constant",
    rho: NonNegative | None = None,
    radius: Positive = 1.0,
    lipschitz: Positive | None = None,
) -> Points:
    """Regularized MISO, for any recurrent sampler.

    Step n minimizes the mean surrogate of `miso` plus rho_n |y - x|^2 / 2:
    x <- Proj((rho_n x + L mean(x_v) - mean(g_v)) / (L + rho_n)).

    Parameters
    ----------
    variant : {"constant", "dynamic", "radius"}
        `constant` has rho_n = rho. `dynamic` has rho + D_n, where D_n is the longest time since
        any component's last visit. `radius` keeps step n within `radius` / sqrt(n), which on a
        dictionary problem is also divided by log(n + 1)^0.501.
    rho : float, optional
        By default L times the sampler's target time; on a dictionary problem, that time; and 0
        for the variant `radius`.
    radius : float
        Of the first step, for the variant `radius`.
    lipschitz : float, optional
        L. By default the problem's bound on every component's curvature.

    References
    ----------
    Powell and Lyu, "Stochastic Optimization with Arbitrary Recurrent Data Sampling", ICML 2024.
    """
    L, exact = lipschitz or problem.component_lipschitz, problem.offers("component_surrogate")
    if rho is None:
        rho = 0.0 if variant == "radius" else problem.sampler.target_time * (1.0 if exact else L)
    dynamic, radius = variant == "dynamic", radius if variant == "radius" else math.inf
    if problem.offers("run_loop"):
        return compiled_table(problem, x, rho, staleness=float(dynamic), L=L, radius=radius)
    if exact:
        return dictionary_rmiso(cast(DictionarySum, problem), x, rho, dynamic, radius)
    return plain_rmiso(problem, x, L, rho, dynamic, radius)


def plain_rmiso(
    problem: FiniteSum, x: Point, L: float, rho: float, dynamic: bool, radius: float
) -> Points:
    gradients = Table(problem.components, lambda v: problem.component_gradient(x, v))
    points = Table(problem.components, lambda v: x)
    staleness = Staleness(problem.components) if dynamic else None
    for n in count(1):
        v = problem.visit()
        gradients[v], points[v] = problem.component_gradient(x, v), x
        rho_n = rho + staleness.after(v) if staleness else rho
        step = (L * (points.mean - x) - gradients.mean) / (L + rho_n)
        x = project_within(problem, x, step, radius / n**0.5)
        yield x


def dictionary_rmiso(
    problem: DictionarySum, x: Point, rho: float, dynamic: bool, radius: float
) -> Points:
    surrogates = Table(problem.components, lambda v: Blocks(problem.component_surrogate(x, v)))
    staleness = Staleness(problem.components) if dynamic else None
    for n in count(1):
        v = problem.visit()
        surrogates[v] = Blocks(problem.component_surrogate(x, v))
        rho_n = rho + staleness.after(v) if staleness else rho
        radius_n = radius * n**-0.5 / math.log(n + 1) ** 0.501
        x = lower_surrogate(problem, x, surrogates.mean, rho_n, radius_n)
        yield x
