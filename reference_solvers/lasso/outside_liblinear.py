"""LIBLINEAR's l1 logistic regression, through scikit-learn."""

import warnings
from typing import Any

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array
from stepbench.core.rounding import require_float64
from stepbench.core.solvers import black_box, declare
from stepbench.reference_solvers.peers import logistic_penalty, require_peer


@declare(needs=["prox"], models=["logistic"], epoch=1)
def fit(problem: Any, start: Array, iterations: int, seed: int) -> Array:
    """LIBLINEAR for logistic regression with `l1` alone, with its own stopping rule off.

    An iteration is a proximal Newton step, by coordinate descent. It starts from zero.

    References
    ----------
    Yuan, Ho and Lin, "An Improved GLMNET for L1-regularized Logistic Regression", JMLR 13, 2012.
    """
    linear_model = require_peer(problem, "sklearn.linear_model")
    if not problem.l1 or problem.ridge or problem.nonconvex:
        raise Unsupported("needs an l1 penalty alone")
    require_float64(problem.backend)
    if start.any():
        raise Unsupported("can start only from zero")
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning

    model = linear_model.LogisticRegression(
        C=1 / (problem.l1 * problem.components), solver="liblinear", fit_intercept=False,
        tol=1e-12, max_iter=iterations, random_state=seed, **logistic_penalty(1.0),
    )  # fmt: skip
    with config_context(assume_finite=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(problem.data, problem.labels > 0, abs(problem.labels)).coef_[0]


liblinear = black_box(fit)
