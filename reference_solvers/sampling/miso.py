from dataclasses import replace
from typing import Literal

from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.options import NonNegative, Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum
from stepbench.reference_solvers.sampling.engine import follow
from stepbench.reference_solvers.sampling.rule import Rule


def miso(
    problem: FiniteSum, x: Point, rng: Generator, *, lipschitz: Positive | None = None
) -> Points:
    """Minimization by incremental surrogate optimization (Mairal). It stores a point per component.

    x <- Proj(mean point - mean gradient / L), over each component's latest visit. On a dictionary
    problem it lowers the mean of the components' exact surrogates instead.
    """
    return rmiso(problem, x, rng, rho=0.0, lipschitz=lipschitz)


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
    """Regularized MISO, for any recurrent sampler (Powell and Lyu, ICML 2024).

    `constant` adds rho |x - x_n|^2 / 2 to MISO's surrogate; `dynamic` uses rho + D_n, with D_n the
    longest time since any component's last visit; `radius` instead keeps step n within
    `radius` / sqrt(n), and on a dictionary problem also divides that by log(n + 1)^0.501.
    By default rho is L times the sampler's target time; on a dictionary problem, that time.
    """
    L = lipschitz or problem.component_lipschitz
    exact = hasattr(problem, "component_surrogate")
    if rho is None:
        rho = 0.0 if variant == "radius" else problem.sampler.target_time * (1.0 if exact else L)
    rule = Rule("table", rho, L, staleness=float(variant == "dynamic"), variational=True)
    if variant == "radius":
        rule = replace(rule, radius=radius, decay=0.5, log_decay=0.501 * exact)
    return follow(rule, problem, x)
