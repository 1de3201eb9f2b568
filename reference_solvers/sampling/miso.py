import math
from itertools import count
from typing import Literal, cast

from numpy.random import Generator

from stepbench.core.errors import Unsupported
from stepbench.core.points import Blocks, Point
from stepbench.core.solvers import Range, declare
from stepbench.options import NonNegative, Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import DictionarySum, FiniteSum
from stepbench.reference_solvers.sampling.compiled.tables import compiled_table
from stepbench.reference_solvers.sampling.constants import Constants, mean_curvature, miso_curvature
from stepbench.reference_solvers.sampling.declarations import PROXIMAL_SAMPLING
from stepbench.reference_solvers.sampling.memory import Staleness, Table
from stepbench.reference_solvers.sampling.subproblems import lower_surrogate, project_within


def _curvature_if_used(problem: FiniteSum, start: Point) -> float | None:
    return None if problem.offers("component_surrogate") else miso_curvature(problem, start)


def _lag_weight(problem: FiniteSum, start: Point) -> float:
    """What rho gains per visit of waiting. With more, the point lags and oscillates."""
    if (L := _curvature_if_used(problem, start)) is None:
        # Exact surrogates need no damping. For independent visits, rho weighs as one of them does.
        return mean_curvature(problem, start) / problem.components**2
    return L * min(1.0, L / mean_curvature(problem, start)) / 4


def _default_rho(problem: FiniteSum, start: Point) -> float:
    return problem.sampler.target_time * _lag_weight(problem, start)


_CURVATURES = Range(0.03, 30, unit=_curvature_if_used)


@declare(**PROXIMAL_SAMPLING, tune={"lipschitz": _CURVATURES})
def miso(
    problem: FiniteSum,
    x: Point,
    rng: Generator,
    *,
    lipschitz: Positive | None = None,
    constants: Constants = "practical",
) -> Points:
    """Minimization by incremental surrogate optimization. It stores a point per component.

    A visit to v sets x_v = x and g_v = grad f_v(x), which give the surrogate
    g_v'(y - x_v) + L |y - x_v|^2 / 2. The mean of all surrogates is least at
    x <- Prox(mean(x_v) - mean(g_v) / L). A dictionary problem has exact surrogates, which are
    used instead.

    Parameters
    ----------
    lipschitz : float, optional
        L. By default 2 / M of the bound on every component's curvature; in cyclic order and on a
        walk that mixes slowly, at least 3/4 of the curvature K of the mean.
    constants : {"practical", "theory"}
        `theory` takes for L that bound itself, so that each surrogate lies above its component.

    References
    ----------
    Mairal, "Incremental Majorization-Minimization Optimization with Application to Large-Scale
    Machine Learning", SIAM J. Optim. 25(2), 2015.
    """
    if problem.offers("component_surrogate"):
        return dictionary_rmiso(cast(DictionarySum, problem), x, 0.0, 0.0, math.inf)
    if lipschitz is None:
        lipschitz = (
            problem.component_lipschitz if constants == "theory" else miso_curvature(problem, x)
        )
    if problem.offers("run_loop"):
        return compiled_table(problem, x, rho=0.0, L=lipschitz)
    return plain_miso(problem, x, lipschitz)


def plain_miso(problem: FiniteSum, x: Point, L: float) -> Points:
    gradients = Table(problem.components, lambda v: problem.component_gradient(x, v))
    points = Table(problem.components, lambda v: x)
    while True:
        v = problem.visit()
        gradients[v], points[v] = problem.component_gradient(x, v), x
        x = problem.prox(points.mean - gradients.mean / L, 1 / L)
        yield x


@declare(
    **PROXIMAL_SAMPLING, tune={"lipschitz": _CURVATURES, "rho": Range(0.01, 10, unit=_default_rho)}
)
def rmiso(
    problem: FiniteSum,
    x: Point,
    rng: Generator,
    *,
    variant: Literal["constant", "dynamic", "radius"] = "constant",
    rho: NonNegative | None = None,
    radius: Positive = 1.0,
    lipschitz: Positive | None = None,
    constants: Constants = "practical",
) -> Points:
    """Regularized MISO, for any recurrent sampler.

    Step n minimizes the mean surrogate of `miso` plus rho_n |y - x|^2 / 2:
    x <- Prox((rho_n x + L mean(x_v) - mean(g_v)) / (L + rho_n)).

    Parameters
    ----------
    variant : {"constant", "dynamic", "radius"}
        `constant` has rho_n = rho. `dynamic` has rho + D_n, where D_n is the longest time since
        any component's last visit. `radius` keeps step n within `radius` / sqrt(n), which on a
        dictionary problem is also divided by log(n + 1)^0.501.
    rho : float, optional
        By default the sampler's target time, weighted as `constants` says; 0 for the variant
        `radius`.
    radius : float
        Of the first step, for the variant `radius`.
    lipschitz : float, optional
        L. If it is not set, `constants` decides.
    constants : {"practical", "theory"}
        `theory` takes for L the bound on every component's curvature, and weights the target time
        by L, or on a dictionary problem by 1. `practical` takes the L of `miso`, for the variant
        `radius` at least a quarter of the mean's curvature K, and it weights both the target time
        and D_n by L min(1, L / K) / 4, or on a dictionary problem by K / M^2.

    References
    ----------
    Powell and Lyu, "Stochastic Optimization with Arbitrary Recurrent Data Sampling", ICML 2024.
    """
    exact = problem.offers("component_surrogate")
    if problem.nonsmooth and (exact or variant == "radius"):
        raise Unsupported(f"would ignore the nonsmooth part of {problem.name} in its subproblems")
    if exact:
        L = 1.0
        weight = aging = 1.0 if constants == "theory" else _lag_weight(problem, x)
    elif lipschitz or constants == "theory":
        L = weight = lipschitz or problem.component_lipschitz
        aging = 1.0
    else:
        L, weight = miso_curvature(problem, x), _lag_weight(problem, x)
        aging = weight
        if variant == "radius":  # a step that is cut short lags too
            L = max(L, mean_curvature(problem, x) / 4)
    if rho is None:
        rho = 0.0 if variant == "radius" else problem.sampler.target_time * weight
    aging *= variant == "dynamic"
    radius = radius if variant == "radius" else math.inf
    if problem.offers("run_loop"):
        return compiled_table(problem, x, rho, staleness=aging, L=L, radius=radius)
    if exact:
        return dictionary_rmiso(cast(DictionarySum, problem), x, rho, aging, radius)
    return plain_rmiso(problem, x, L, rho, aging, radius)


def plain_rmiso(
    problem: FiniteSum, x: Point, L: float, rho: float, aging: float, radius: float
) -> Points:
    gradients = Table(problem.components, lambda v: problem.component_gradient(x, v))
    points = Table(problem.components, lambda v: x)
    staleness = Staleness(problem.components) if aging else None
    for n in count(1):
        v = problem.visit()
        gradients[v], points[v] = problem.component_gradient(x, v), x
        rho_n = rho + aging * staleness.after(v) if staleness else rho
        step = (L * (points.mean - x) - gradients.mean) / (L + rho_n)
        if radius == math.inf:
            x = problem.prox(x + step, 1 / (L + rho_n))
        else:
            x = project_within(problem, x, step, radius / n**0.5)
        yield x


def dictionary_rmiso(
    problem: DictionarySum, x: Point, rho: float, aging: float, radius: float
) -> Points:
    surrogates = Table(problem.components, lambda v: Blocks(problem.component_surrogate(x, v)))
    staleness = Staleness(problem.components) if aging else None
    for n in count(1):
        v = problem.visit()
        surrogates[v] = Blocks(problem.component_surrogate(x, v))
        rho_n = rho + aging * staleness.after(v) if staleness else rho
        radius_n = radius * n**-0.5 / math.log(n + 1) ** 0.501
        x = lower_surrogate(problem, x, surrogates.mean, rho_n, radius_n)
        yield x
