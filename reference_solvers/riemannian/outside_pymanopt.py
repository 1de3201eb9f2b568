"""pymanopt's solvers on its own manifolds, from our start and with their stopping rules off.

They call the problem's operations, as ours do, so a value and a gradient share their work.
"""

import math
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from stepbench.core.points import Array, Blocks, Point
from stepbench.core.rounding import require_float64
from stepbench.core.solvers import black_box, declare
from stepbench.options import Flag
from stepbench.reference_solvers.peers import require_peer

Rule = Literal["HestenesStiefel", "PolakRibiere", "FletcherReeves", "HagerZhang", "LiuStorey"]
Search = Literal["Adaptive", "BackTracking"]
_MODELS = ("eigenspace", "completion", "precision", "nearest-psd")
# Its line searches divide by a gradient or a step that has vanished.
_VANISHED = 1e-100
# With its default of 10, the adaptive search cannot start near a solution.
_MOST_HALVINGS = 50


@declare(models=_MODELS)
def fit_sd(
    problem: Any,
    start: Point,
    iterations: int,
    seed: int,
    *,
    grassmann: Flag = True,
    search: Search = "BackTracking",
) -> Point:
    """pymanopt's steepest descent.

    x <- Retract(x, -a g), with a from a line search.

    Parameters
    ----------
    grassmann : bool
        Pose an eigenspace on the Grassmann manifold, in place of Stiefel's.
    search : {"Adaptive", "BackTracking"}
        Its line search.

    References
    ----------
    Townsend, Koep and Weichwald, "Pymanopt: A Python Toolbox for Optimization on Manifolds using
    Automatic Differentiation", JMLR 17(137), 2016.
    """
    return _fit(problem, start, grassmann, "SteepestDescent", search, max_iterations=iterations)


@declare(models=_MODELS)
def fit_cg(
    problem: Any,
    start: Point,
    iterations: int,
    seed: int,
    *,
    grassmann: Flag = True,
    search: Search = "Adaptive",
    rule: Rule = "HestenesStiefel",
) -> Point:
    """pymanopt's conjugate gradients.

    d <- -g + beta Transport(d), and x <- Retract(x, a d), with a from a line search.

    Parameters
    ----------
    grassmann : bool
        Pose an eigenspace on the Grassmann manifold, in place of Stiefel's.
    search : {"Adaptive", "BackTracking"}
        Its line search.
    rule : str
        For beta: HestenesStiefel, PolakRibiere, FletcherReeves, HagerZhang or LiuStorey.

    References
    ----------
    Absil, Mahony and Sepulchre, "Optimization Algorithms on Matrix Manifolds", Princeton 2008,
    chapter 8.
    Townsend, Koep and Weichwald, "Pymanopt: A Python Toolbox for Optimization on Manifolds using
    Automatic Differentiation", JMLR 17(137), 2016.
    """
    settings = {"max_iterations": iterations + 1, "beta_rule": rule}  # it counts the start
    return _fit(problem, start, grassmann, "ConjugateGradient", search, **settings)


@declare(models=_MODELS)
def fit_tr(
    problem: Any, start: Point, iterations: int, seed: int, *, grassmann: Flag = True
) -> Point:
    """pymanopt's trust regions, with exact Hessian products.

    Lower a quadratic model within a radius in the tangent space by truncated CG, and retract.

    Parameters
    ----------
    grassmann : bool
        Pose an eigenspace on the Grassmann manifold, in place of Stiefel's.

    References
    ----------
    Absil, Mahony and Sepulchre, "Optimization Algorithms on Matrix Manifolds", Princeton 2008,
    chapter 7.
    Townsend, Koep and Weichwald, "Pymanopt: A Python Toolbox for Optimization on Manifolds using
    Automatic Differentiation", JMLR 17(137), 2016.
    """
    return _fit(problem, start, grassmann, "TrustRegions", None, max_iterations=iterations)


def _fit(
    problem: Any, start: Point, grassmann: bool, method: str, search: Search | None, **settings: Any
) -> Point:
    pymanopt = require_peer(problem, "pymanopt")
    require_float64(problem.backend)
    hessian = problem.riemannian_hessian_product if method == "TrustRegions" else None
    if problem.model == "completion":
        posed, start = _in_factors(pymanopt, problem, start, hessian), _transposed(start)
    else:
        posed = _on_one_array(pymanopt.manifolds, problem, start, hessian, grassmann)
    posed.preconditioner = lambda x, vector: vector
    if search:
        searcher = getattr(pymanopt.optimizers.line_search, f"{search}LineSearcher")
        settings["line_searcher"] = searcher(max_iterations=_MOST_HALVINGS)
    optimizer = getattr(pymanopt.optimizers, method)(
        verbosity=0,
        max_time=math.inf,
        min_gradient_norm=_VANISHED,
        min_step_size=_VANISHED,
        **settings,
    )
    point = optimizer.run(posed, initial_point=start).point
    return _transposed(point) if problem.model == "completion" else point


def _on_one_array(manifolds: Any, problem: Any, start: Array, hessian: Any, grassmann: bool) -> Any:
    posed = SimpleNamespace(cost=problem.objective, riemannian_gradient=problem.riemannian_gradient)
    if problem.model == "precision":
        posed.manifold = manifolds.SymmetricPositiveDefinite(len(start))
        posed.riemannian_gradient = lambda x: (
            (root := np.linalg.cholesky(x)) @ problem.riemannian_gradient(x) @ root.T
        )
    elif problem.model == "nearest-psd":
        posed.manifold = manifolds.PSDFixedRank(*start.shape)
    elif grassmann:
        posed.manifold = manifolds.Grassmann(*start.shape)
        posed.riemannian_hessian = lambda x, v: posed.manifold.projection(x, hessian(x, v))
    else:
        posed.manifold, posed.riemannian_hessian = manifolds.Stiefel(*start.shape), hessian
    return posed


def _in_factors(pymanopt: Any, problem: Any, start: Point, hessian: Any) -> Any:
    manifold = pymanopt.manifolds.FixedRankEmbedded(len(start[0]), *start[2].shape)
    tangent, split = type(manifold.zero_vector(start)), problem.manifold.split

    def theirs(vector: Array) -> Any:
        core, left, right = split(vector)
        return tangent(left, core, right)

    return SimpleNamespace(
        manifold=manifold,
        cost=lambda x: problem.objective(_transposed(x)),
        riemannian_gradient=lambda x: theirs(problem.riemannian_gradient(_transposed(x))),
        riemannian_hessian=lambda x, v: theirs(
            hessian(_transposed(x), np.vstack([v.M, v.Up, v.Vp]))
        ),
    )


def _transposed(x: Point) -> Blocks:
    """pymanopt keeps V', and we keep V."""
    return Blocks([x[0], x[1], x[2].T])


pymanopt_sd = black_box(fit_sd)
pymanopt_cg = black_box(fit_cg)
pymanopt_tr = black_box(fit_tr)
