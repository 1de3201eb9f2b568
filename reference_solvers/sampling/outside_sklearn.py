"""scikit-learn's SAG and SAGA, from our start and with their own stopping rule off."""

import warnings
from typing import Any

import numpy as np

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array
from stepbench.core.solvers import black_box, declare
from stepbench.reference_solvers.peers import logistic_penalty, require_peer


@declare(models=["logistic"])
def fit_sag(problem: Any, start: Array, epochs: int, seed: int) -> Array:
    """scikit-learn's SAG for ridge logistic regression. It draws its own independent visits.

    x <- x - step * mean(g), where g_v is component v's latest gradient. It chooses the step size.

    References
    ----------
    Le Roux, Schmidt and Bach, "A Stochastic Gradient Method with an Exponential Convergence Rate
    for Finite Training Sets", NeurIPS 2012.
    Pedregosa et al., "Scikit-learn: Machine Learning in Python", JMLR 12, 2011.
    """
    return _fit(problem, start, solver="sag", max_iter=epochs, random_state=seed)


@declare(needs=["prox"], models=["logistic"])
def fit_saga(problem: Any, start: Array, epochs: int, seed: int) -> Array:
    """scikit-learn's SAGA for logistic regression, with `ridge` and `l1`. It draws its own visits.

    x <- Prox(x - step * (grad f_v(x) - g_v + mean(g))), where g_v is component v's previous
    gradient. It chooses the step size.

    References
    ----------
    Defazio, Bach and Lacoste-Julien, "SAGA: A Fast Incremental Gradient Method with Support for
    Non-Strongly Convex Composite Objectives", NeurIPS 2014.
    Pedregosa et al., "Scikit-learn: Machine Learning in Python", JMLR 12, 2011.
    """
    return _fit(problem, start, solver="saga", max_iter=epochs, random_state=seed)


def _fit(problem: Any, start: Array, **settings: Any) -> Array:
    linear_model = require_peer(problem, "sklearn.linear_model")
    if problem.nonconvex or problem.row_count != problem.components:
        raise Unsupported("needs a convex penalty, and one sample per component")
    if problem.sampler.name not in ("iid", "reshuffle"):
        raise Unsupported(
            f"samples at will, so it cannot follow the {problem.sampler.name} sampler"
        )
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning

    both = problem.ridge + problem.l1
    strength = 1 / (both * problem.components) if both else np.inf
    settings |= logistic_penalty(problem.l1 / both) if problem.l1 else {}
    model = linear_model.LogisticRegression(
        C=strength, fit_intercept=False, tol=0, warm_start=True, **settings
    )
    model.coef_ = start[None, :]
    with config_context(assume_finite=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(problem.data, problem.labels).coef_[0]


sklearn_sag = black_box(fit_sag, in_epochs=True)
sklearn_saga = black_box(fit_saga, in_epochs=True)
