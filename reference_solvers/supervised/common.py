"""What the supervised methods share."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse
from scipy.linalg import LinAlgWarning

from stepbench.core.points import Array
from stepbench.protocols.supervised import Supervised

MODELS = ("smf-w", "smf-h")


def fit_logistic(problem: Supervised, features: Array, **settings: Any) -> tuple[Array, Array]:
    """Coefficients of host `features` and Gamma, by scikit-learn's ridge logistic regression."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    to_host, width = problem.backend.to_host, features.shape[1]
    covariates = to_host(problem.auxiliary)[:, int(problem.intercept) :]
    if covariates.size:
        stack = scipy.sparse.hstack if scipy.sparse.issparse(features) else np.hstack
        features = stack([features, covariates])
    model = LogisticRegression(fit_intercept=problem.intercept, **settings)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", LinAlgWarning)  # Newton's method then yields to L-BFGS
        model.fit(features, to_host(problem.labels))
    constant = np.reshape(model.intercept_, (1, -1))[: int(problem.intercept)]
    weights = model.coef_.T
    if weights.shape[1] > 1:  # scikit-learn gives every class a logit; ours are less class 0's
        weights, constant = (part[:, 1:] - part[:, :1] for part in (weights, constant))
    return weights[:width], np.vstack([constant, weights[width:]])
