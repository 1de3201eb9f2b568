"""Peers that fit one kind of problem only: eigensolvers, and direct or Newton fits of a model."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, ridge_regression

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


def _logistic(problem: Any, start: Array, iterations: int, seed: int, *, method: str) -> Array:
    """It starts from zero, as the problem does."""
    strength = 1 / (problem.ridge * problem.components)
    model = LogisticRegression(
        C=strength, fit_intercept=False, tol=0, solver=method, max_iter=iterations
    )
    return np.ravel(model.fit(problem.data, problem.labels).coef_)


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
LSTSQ = _peer("scipy lstsq", _lstsq)
SCIKIT_LEARN = {
    "least-squares": [_peer("sklearn ridge, Cholesky", _ridge)],
    "logistic": [
        _peer(f"sklearn {method}", _logistic, method=method)
        for method in ("newton-cholesky", "newton-cg")
    ],
}
