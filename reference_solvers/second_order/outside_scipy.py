"""SciPy's minimizers, from our start and with their own stopping rules off."""

import math
import sys
from typing import Any

import numpy as np

from stepbench.core.callbacks import Callback, with_callback
from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Point
from stepbench.core.rounding import in_precision, require_float64
from stepbench.core.solvers import declare
from stepbench.kernels.spaces import box_of, unflatten
from stepbench.options import Count
from stepbench.protocols.curvature import Curved
from stepbench.reference_solvers.peers import require_peer
from stepbench.reference_solvers.second_order.flat import as_vector_problem, length

# With a tolerance of 0, SciPy divides by a gradient that has vanished.
_VANISHED = 1e-100
# A method that stops with so little of its first gradient left may have met an absolute threshold.
_SHRUNK = 1e-6
# These stall at absolute thresholds without stopping, so their gradient starts far above those.
_FIRST_NORM = {"trust-krylov": 1e4, "Newton-CG": 1e4}
# The default cap on the radius, 1,000, would keep it from a distant solution.
_TRUST = {"gtol": _VANISHED, "max_trust_radius": 1e100}


@declare(needs=["objective", "gradient"], epoch=1)
def fit_lbfgs(problem: Any, start: Point, callback: Callback, *, memory: Count = 10) -> None:
    """SciPy's L-BFGS-B, with `memory` pairs, for free variables or a box, also in blocks.

    It lowers a quadratic model within the bounds, and searches along that step. The model's Hessian
    is built from the latest differences of points and gradients.

    Parameters
    ----------
    memory : int
        How many such pairs it keeps.

    References
    ----------
    Byrd, Lu, Nocedal and Zhu, "A Limited Memory Algorithm for Bound Constrained Optimization", SIAM
    J. Sci. Comput. 16(5), 1995.
    """
    options = {"maxfun": sys.maxsize, "maxcor": memory, "ftol": 0, "gtol": _VANISHED}
    _minimize(problem, start, callback, "L-BFGS-B", options, bounds=bounds_of(problem, start))


@declare(needs=["objective", "gradient"], epoch=1)
def fit_newton_cg(problem: Curved, start: Point, callback: Callback) -> None:
    """SciPy's Newton-CG with a line search, on Hessian products.

    Solve H d = -g by truncated CG, and search along d.

    References
    ----------
    Nocedal and Wright, "Numerical Optimization", 2nd ed., Springer 2006, chapter 7.
    """
    _minimize(problem, start, callback, "Newton-CG", {"xtol": _VANISHED}, "hessian_product")


@declare(needs=["objective", "gradient"], epoch=1)
def fit_trust_ncg(problem: Curved, start: Point, callback: Callback) -> None:
    """SciPy's trust-region method with Steihaug's CG, on Hessian products.

    Lower g'd + d'Hd / 2 within |d| <= r by truncated CG, and adapt r.

    References
    ----------
    Steihaug, "The Conjugate Gradient Method and Trust Regions in Large Scale Optimization", SIAM J.
    Numer. Anal. 20(3), 1983.
    """
    _minimize(problem, start, callback, "trust-ncg", _TRUST, "hessian_product")


@declare(needs=["objective", "gradient"], epoch=1)
def fit_trust_krylov(problem: Curved, start: Point, callback: Callback) -> None:
    """SciPy's trust-region method with Lanczos steps, on Hessian products.

    Minimize g'd + d'Hd / 2 within |d| <= r over a Krylov space, and adapt r.

    References
    ----------
    Gould, Lucidi, Roma and Toint, "Solving the Trust-Region Subproblem using the Lanczos Method",
    SIAM J. Optim. 9(2), 1999.
    """
    # Below this gradient its subproblem solver returns NaN, or steps that differ between runs.
    options = _TRUST | {"gtol": 1e-8}
    _minimize(problem, start, callback, "trust-krylov", options, "hessian_product")


@declare(needs=["objective", "gradient"], epoch=1)
def fit_trust_exact(problem: Curved, start: Point, callback: Callback) -> None:
    """SciPy's trust-region method with nearly exact steps, on the dense Hessian.

    Solve (H + gamma I) d = -g for the gamma that keeps |d| <= r, and adapt r.

    References
    ----------
    Conn, Gould and Toint, "Trust-Region Methods", SIAM 2000, chapter 7.
    """
    _minimize(problem, start, callback, "trust-exact", _TRUST, "hessian")


@declare(models=["least-squares"])
def fit_linear_cg(problem: Curved, start: Array, callback: Callback) -> None:
    """SciPy's linear conjugate gradients on the normal equations of `least-squares`.

    Iteration n minimizes the quadratic over the start plus the span of g, H g, ..., H^(n-1) g.

    References
    ----------
    Hestenes and Stiefel, "Methods of Conjugate Gradients for Solving Linear Systems", J. Res. Nat.
    Bur. Standards 49(6), 1952.
    """
    linalg = require_peer(problem, "scipy.sparse.linalg")
    hessian = linalg.LinearOperator(
        start.shape * 2, lambda vector: problem.hessian_product(start, vector), dtype=start.dtype
    )
    # Past this residual, CG on a singular matrix drifts away again.
    least = in_precision(1e-14, problem.backend)
    residual = -problem.gradient(start)
    step, _ = linalg.cg(
        hessian,
        residual,
        rtol=least,
        maxiter=sys.maxsize,
        callback=lambda step: callback(start + step),
    )
    if not step.any():  # the start is a solution
        callback(start)


def bounds_of(problem: Any, start: Point) -> Any:
    """SciPy's `Bounds`, or None if there are no constraints."""
    optimize = require_peer(problem, "scipy.optimize")
    require_float64(problem.backend)
    box = (
        box_of(problem, start)
        if problem.offers("box") or (problem.constrained and problem.offers("block"))
        else None
    )
    if problem.constrained and not box:
        raise Unsupported("needs free variables, a `box`, or blocks that are free or in a box")
    return box and optimize.Bounds(*box)


def _minimize(
    problem: Any,
    start: Point,
    callback: Callback,
    method: str,
    options: dict[str, Any],
    hessian: str = "",
    bounds: Any = None,
) -> None:
    """SciPy's thresholds are absolute, so it gets the objective in units of the first gradient.

    A Newton method that stops early, with a far smaller gradient, starts again in units of that.
    """
    minimize = require_peer(problem, "scipy.optimize").minimize
    require_float64(problem.backend)
    flat, x = as_vector_problem(problem, start, *filter(None, [hessian]))
    if problem.constrained and not bounds:
        raise Unsupported(f"SciPy's {method} takes no constraints; `trust-region` does")
    first, gradient = x, flat.gradient(x)
    least = _VANISHED * length(gradient)

    def report(x: Array) -> None:
        callback(unflatten(x, start, np))

    while least < (unit := length(gradient)) < math.inf:
        posed = _in_units(flat, unit / _FIRST_NORM.get(method, 1.0), x, gradient, hessian)
        settings = options | {"maxiter": sys.maxsize}
        found = minimize(
            x0=x, method=method, bounds=bounds, callback=report, options=settings, **posed
        )
        x = found.x
        if not (hessian and found.nit) or length(gradient := flat.gradient(x)) > _SHRUNK * unit:
            break
    if np.array_equal(x, first):  # no step was possible
        callback(start)


def _in_units(
    problem: Any, unit: float, start: Array, first: Array, hessian: str
) -> dict[str, Any]:
    """The functions for `minimize`, divided by `unit`. `first` is the gradient at the start."""
    known = [first]

    def objective(x: Array) -> float:
        # Near a solution, trust-krylov proposes NaN. This lets it refuse the step.
        return problem.objective(x) / unit if np.isfinite(x).all() else np.inf

    def gradient(x: Array) -> Array:
        return (known.pop() if known and np.array_equal(x, start) else problem.gradient(x)) / unit

    functions: dict[str, Any] = {"fun": objective, "jac": gradient}
    if hessian == "hessian":
        functions["hess"] = lambda x: problem.hessian(x) / unit
    elif hessian:
        functions["hessp"] = lambda x, vector: problem.hessian_product(x, vector) / unit
    return functions


scipy_lbfgs = with_callback(fit_lbfgs)
scipy_newton_cg = with_callback(fit_newton_cg)
scipy_trust_ncg = with_callback(fit_trust_ncg)
scipy_trust_krylov = with_callback(fit_trust_krylov)
scipy_trust_exact = with_callback(fit_trust_exact)
scipy_linear_cg = with_callback(fit_linear_cg)
