"""Outside solvers that only the races on logistic regression use. All start from zero, as those do.

Cyanure and Snap ML keep one thread of their own: with more, the passes that they need would vary.
"""

import sys
import warnings
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

import stepbench as sb
from stepbench.core.points import Array
from stepbench.core.solvers import Solver

# Past this, a Newton step with a dense Hessian costs more than any other peer's whole fit.
_MOST_FEATURES_TO_FACTOR = 1000


def _fit(model: Any, problem: Any) -> Array:
    data = scipy.sparse.csr_matrix(problem.data) if problem.is_sparse else problem.data
    with config_context(assume_finite=True), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.ravel(model.fit(data, problem.labels).coef_)


def fit_sklearn(problem: Any, start: Array, iterations: int, seed: int, *, solver: str) -> Array:
    model = LogisticRegression(
        C=1 / (problem.ridge * problem.components), fit_intercept=False, tol=1e-15,
        solver=solver.removesuffix("-dual"), dual=solver.endswith("-dual"), max_iter=iterations,
        random_state=seed,
    )  # fmt: skip
    return _fit(model, problem)


def fit_cyanure(problem: Any, start: Array, iterations: int, seed: int, *, solver: str) -> Array:
    """Its duality gap, which costs a pass, is never taken."""
    from cyanure.estimators import Classifier

    model = Classifier(
        loss="logistic", penalty="l2", fit_intercept=False, lambda_1=problem.ridge, solver=solver,
        tol=0, max_iter=iterations, duality_gap_interval=10**6, verbose=False, n_threads=1,
        random_state=seed,
    )  # fmt: skip
    return _fit(model, problem)


def fit_snapml(problem: Any, start: Array, iterations: int, seed: int, *, solver: str) -> Array:
    model = import_module("snapml").LogisticRegression(
        regularizer=problem.ridge * problem.components, dual=solver == "dual", tol=0,
        max_iter=iterations, random_state=seed,
    )  # fmt: skip
    with redirect_stdout(sys.stderr):  # it prints its warnings, which would land in our table
        return _fit(model, problem)


def _settings(library: str, fit: Any, *solvers: str) -> list[Solver]:
    if not find_spec(library):
        return []
    return [sb.solver(sb.black_box(fit), solver=s, label=f"{library} {s}") for s in solvers]


def cyanure_miso() -> list[Solver]:
    return _settings("cyanure", fit_cyanure, "catalyst-miso", "miso")


def logistic_peers(features: int) -> list[Solver]:
    """All but scikit-learn's SAG and SAGA, which are never the fastest. Favourites come first."""
    dense_newton = ["newton-cholesky"] * (features <= _MOST_FEATURES_TO_FACTOR)
    return [
        *_settings("sklearn", fit_sklearn, "newton-cg", "lbfgs", *dense_newton),
        *_settings("snapml", fit_snapml, "primal", "dual"),
        *_settings("sklearn", fit_sklearn, "liblinear-dual", "liblinear"),
        *_settings("cyanure", fit_cyanure, "catalyst-miso", "miso", "qning-miso"),
    ]
