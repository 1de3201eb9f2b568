"""Peers that fit one kind of problem only: eigensolvers, and solvers of least squares."""

import warnings
from collections.abc import Callable
from typing import Any

import scipy.linalg
import scipy.sparse.linalg
from sklearn import config_context
from sklearn.linear_model import ridge_regression

import stepbench as sb
from stepbench.core.errors import Unsupported
from stepbench.core.points import Array
from stepbench.core.solvers import Solver

# Beyond this order, a dense eigensolver takes a hundred times as long as ARPACK.
_LARGEST_DENSE = 1000


def _eigsh(problem: Any, start: Array, level: int, seed: int, *, spare: int = 0) -> Array:
    """It cannot be stopped, so each level halves its tolerance."""
    size, rank = start.shape
    basis = min(max(2 * rank + 1, 20) + spare, size)
    return scipy.sparse.linalg.eigsh(
        problem.data, rank, which="LA", v0=start.sum(axis=1), ncv=basis, tol=0.5**level, rng=seed
    )[1]


def _lobpcg(problem: Any, start: Array, iterations: int, seed: int) -> Array:
    return scipy.sparse.linalg.lobpcg(problem.data, start, tol=1e-100, maxiter=iterations)[1]


def _eigh(problem: Any, start: Array, iterations: int, seed: int) -> Array:
    size, rank = start.shape
    if size > _LARGEST_DENSE:
        raise Unsupported("is too slow")
    wanted = (size - rank, size - 1)
    return scipy.linalg.eigh(problem.data, subset_by_index=wanted, check_finite=False)[1]


def _lstsq(problem: Any, start: Array, iterations: int, seed: int) -> Array:
    return scipy.linalg.lstsq(
        problem.data, problem.response, cond=1e-10, check_finite=False, lapack_driver="gelsy"
    )[0]


def _ridge(problem: Any, start: Array, iterations: int, seed: int) -> Array:
    """The normal equations on the shorter side, with just enough of a ridge for Cholesky."""
    return ridge_regression(
        problem.data, problem.response, 1e-14, solver="cholesky", check_input=False
    )


def _krylov(problem: Any, start: Array, iterations: int, seed: int, *, method: str) -> Array:
    solve, limit = getattr(scipy.sparse.linalg, method), {"lsqr": "iter_lim", "lsmr": "maxiter"}
    settings = {"atol": 0, "btol": 0, "conlim": 0, limit[method]: iterations}
    return solve(problem.data, problem.response, **settings)[0]


def _peer(label: str, fit: Callable[..., Array], **options: Any) -> Solver:
    def quietly(problem: Any, start: Array, iterations: int, seed: int) -> Array:
        with config_context(assume_finite=True), warnings.catch_warnings(action="ignore"):
            return fit(problem, start, iterations, seed, **options)

    return sb.black_box(quietly, label=label)


EIGENSOLVERS = [
    _peer("eigsh", _eigsh),
    _peer("eigsh, wider basis", _eigsh, spare=20),
    _peer("lobpcg", _lobpcg),
    _peer("eigh", _eigh),
]
DIRECT = [_peer("sklearn ridge, Cholesky", _ridge), _peer("scipy lstsq", _lstsq)]
KRYLOV = ["scipy-linear-cg", *(_peer(f"scipy {m}", _krylov, method=m) for m in ("lsqr", "lsmr"))]
