"""SciPy's minimizers, from our start and with their own stopping rules off."""

import sys
import warnings
from types import SimpleNamespace
from typing import Any

import numpy as np

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Point
from stepbench.core.rounding import in_precision, require_float64
from stepbench.core.solvers import black_box, declare
from stepbench.kernels.spaces import flatten, unflatten
from stepbench.options import Count
from stepbench.protocols.curvature import Curved
from stepbench.reference_solvers.peers import require_peer
from stepbench.reference_solvers.second_order.descent import require_unconstrained

# With a tolerance of 0, SciPy divides by a gradient that has vanished.
_VANISHED = 1e-100
_FAR = 1e100


@declare(needs=["objective", "gradient"], epoch=1)
def fit_lbfgs(
    problem: Any, start: Point, iterations: int, seed: int, *, memory: Count = 10
) -> Point:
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
    optimize, bounds = require_peer(problem, "scipy.optimize"), None
    if problem.offers("box"):
        bounds = optimize.Bounds(*problem.box)
    elif problem.offers("block") and problem.constrained:
        bounds = optimize.Bounds(*_box_of_blocks(problem, start))
    else:
        require_unconstrained(problem)
    options: dict[str, float] = {"maxiter": iterations, "maxfun": sys.maxsize, "maxcor": memory}
    options |= {"ftol": 0, "gtol": _VANISHED}
    flat = SimpleNamespace(
        backend=problem.backend,
        objective=lambda vector: problem.objective(unflatten(vector, start, np)),
        gradient=lambda vector: flatten(problem.gradient(unflatten(vector, start, np)), np),
    )
    posed = flat if isinstance(start, tuple) or start.ndim != 1 else problem
    found = _minimize(posed, flatten(start, np), "L-BFGS-B", options, bounds=bounds)
    return unflatten(found, start, np)


def _box_of_blocks(problem: Any, start: Point) -> tuple[Array, Array]:
    """The bounds that `project` shows. A block's own `bounds` may be only part of its set."""

    def project(vector: Array) -> Array:
        return flatten(problem.project(unflatten(vector, start, np)), np)

    entries = flatten(start, np)
    lower, upper = (project(np.full(entries.size, far)) for far in (-_FAR, _FAR))
    trial = entries + np.random.default_rng(0).standard_cauchy(entries.size) * abs(entries).max()
    # A wide ball holds the first trial, but lets the second pass the corner that it showed.
    trials = trial, np.where(np.arange(entries.size) % 2, _FAR, entries)
    if not all(np.array_equal(project(far.copy()), far.clip(lower, upper)) for far in trials):
        raise Unsupported("needs blocks that are free or in a box")
    return np.where(lower > -_FAR, lower, -np.inf), np.where(upper < _FAR, upper, np.inf)


@declare(needs=["hessian_product", "objective", "gradient"], epoch=1)
def fit_newton_cg(problem: Curved, start: Array, iterations: int, seed: int) -> Array:
    """SciPy's Newton-CG with a line search, on Hessian products.

    Solve H d = -g by truncated CG, and search along d.

    References
    ----------
    Nocedal and Wright, "Numerical Optimization", 2nd ed., Springer 2006, chapter 7.
    """
    return _on_products(problem, start, "Newton-CG", {"maxiter": iterations, "xtol": _VANISHED})


@declare(needs=["hessian_product", "objective", "gradient"], epoch=1)
def fit_trust_ncg(problem: Curved, start: Array, iterations: int, seed: int) -> Array:
    """SciPy's trust-region method with Steihaug's CG, on Hessian products.

    Lower g'd + d'Hd / 2 within |d| <= r by truncated CG, and adapt r.

    References
    ----------
    Steihaug, "The Conjugate Gradient Method and Trust Regions in Large Scale Optimization", SIAM J.
    Numer. Anal. 20(3), 1983.
    """
    return _on_products(problem, start, "trust-ncg", _trust_options(iterations))


@declare(needs=["hessian_product", "objective", "gradient"], epoch=1)
def fit_trust_krylov(problem: Curved, start: Array, iterations: int, seed: int) -> Array:
    """SciPy's trust-region method with Lanczos steps, on Hessian products.

    Minimize g'd + d'Hd / 2 within |d| <= r over a Krylov space, and adapt r.

    References
    ----------
    Gould, Lucidi, Roma and Toint, "Solving the Trust-Region Subproblem using the Lanczos Method",
    SIAM J. Optim. 9(2), 1999.
    """
    # Below this gradient its subproblem solver returns NaN, or steps that differ between runs.
    options = _trust_options(iterations) | {"gtol": 1e-8}
    return _on_products(problem, start, "trust-krylov", options)


@declare(needs=["hessian", "objective", "gradient"], epoch=1)
def fit_trust_exact(problem: Curved, start: Array, iterations: int, seed: int) -> Array:
    """SciPy's trust-region method with nearly exact steps, on the dense Hessian.

    Solve (H + gamma I) d = -g for the gamma that keeps |d| <= r, and adapt r.

    References
    ----------
    Conn, Gould and Toint, "Trust-Region Methods", SIAM 2000, chapter 7.
    """
    require_unconstrained(problem)
    return _minimize(
        problem, start, "trust-exact", _trust_options(iterations), hess=problem.hessian
    )


@declare(models=["least-squares"])
def fit_linear_cg(problem: Curved, start: Array, iterations: int, seed: int) -> Array:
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
    step, _ = linalg.cg(hessian, -problem.gradient(start), rtol=least, maxiter=iterations)
    return start + step


def _trust_options(iterations: int) -> dict[str, float]:
    # The default cap on the radius, 1,000, would keep it from a distant solution.
    return {"maxiter": iterations, "gtol": _VANISHED, "max_trust_radius": 1e100}


def _on_products(problem: Curved, start: Array, method: str, options: dict[str, Any]) -> Array:
    require_unconstrained(problem)
    return _minimize(problem, start, method, options, hessp=problem.hessian_product)


def _minimize(
    problem: Any, start: Array, method: str, options: dict[str, Any], **extras: Any
) -> Array:
    optimize = require_peer(problem, "scipy.optimize")
    require_float64(problem.backend)

    def objective(x: Array) -> float:
        # Near a solution, trust-krylov proposes NaN. This lets it refuse the step.
        return problem.objective(x) if np.isfinite(x).all() else np.inf

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # about the precision that we ask for
        return optimize.minimize(
            objective, start, jac=problem.gradient, method=method, options=options, **extras
        ).x


scipy_lbfgs = black_box(fit_lbfgs)
scipy_newton_cg = black_box(fit_newton_cg)
scipy_trust_ncg = black_box(fit_trust_ncg)
scipy_trust_krylov = black_box(fit_trust_krylov)
scipy_trust_exact = black_box(fit_trust_exact)
scipy_linear_cg = black_box(fit_linear_cg)
