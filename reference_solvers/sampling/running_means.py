"""Methods that keep running means of surrogates, and so no table."""

from numpy.random import Generator

from stepbench.core.errors import Unsupported
from stepbench.core.points import Point
from stepbench.options import NonNegative, Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import DictionarySum, FiniteSum
from stepbench.reference_solvers.sampling.engine import follow
from stepbench.reference_solvers.sampling.rule import Rule


def srmm(
    problem: FiniteSum,
    x: Point,
    rng: Generator,
    *,
    decay: NonNegative = 0.5,
    rho: NonNegative | None = None,
    lipschitz: Positive | None = None,
) -> Points:
    """Stochastic regularized majorization-minimization (Lyu).

    With w = n^-decay, the running means g of gradients and m of points give the newest visit the
    weight w, and x <- Proj((L m + rho x - g) / (L + rho)). By default rho = L; with rho = 0
    these are the iterates of PSGD with the step w / L.
    """
    L = lipschitz or problem.component_lipschitz
    rho = L if rho is None else rho
    return follow(Rule("running", rho, L, decay), problem, x)


def online_cp(
    problem: DictionarySum,
    x: Point,
    rng: Generator,
    *,
    decay: NonNegative = 0.75,
    radius: Positive = 10.0,
) -> Points:
    """Online CP dictionary learning; with one factor, online NMF.

    Running means of A = H H' and B = X H' give the newest visit the weight w = n^-decay. Each
    factor then lowers tr(D A D')/2 - tr(D'B), moving at most `radius` * w / log(n + 1).
    Lyu, Strohmeier and Needell, JMLR 23(148), 2022.
    """
    if not hasattr(problem, "component_surrogate"):
        raise Unsupported(f"needs `component_surrogate`, which {problem.name} does not offer")
    rule = Rule("running", 0.0, decay=decay, radius=radius, log_decay=1.0, variational=True)
    return follow(rule, problem, x)
