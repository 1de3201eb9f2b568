"""Classifiers to compare SMF with, each written as an SMF point so that one referee scores all.

They fit once, ignore the start, and do not minimize SMF's objective: compare their held-out
scores. The regression is scikit-learn's, and it gets the covariates too.
"""

import warnings

import numpy as np
import scipy.sparse
from numpy.random import Generator

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Blocks, map_point
from stepbench.core.solvers import declare
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.supervised import Supervised
from stepbench.reference_solvers.peers import require_peer
from stepbench.reference_solvers.supervised.common import MODELS, fit_logistic

_MOST_ITERATIONS = 1000


@declare(models=MODELS, tune={})
def logistic(
    problem: Supervised, x: Blocks, rng: Generator, *, C: Positive | None = None
) -> Points:
    """A baseline for SMF: logistic regression on all features.

    It fits once. W holds the coefficients; if W must be nonnegative, their positive and negative
    parts.

    Parameters
    ----------
    C : float, optional
        scikit-learn's inverse ridge. By default 1, after the data is divided by its features'
        median standard deviation, so that its units do not matter.

    References
    ----------
    Pedregosa et al., "Scikit-learn: Machine Learning in Python", JMLR 12, 2011.
    """
    require_peer(problem, "sklearn")
    (rank, classes), split = x[2].shape, problem.bounds[0][0] is not None
    if problem.model == "smf-h" and problem.bounds[1] != (None, None):
        raise Unsupported("is linear in the data, which bounded codes are not")
    if rank < (needed := classes * (1 + split)):
        raise Unsupported(f"needs a rank of {needed} or more to hold its coefficients")
    W, Gamma = _regress(problem, problem.data, C, _unit(problem, C))
    beta = np.eye(classes)
    if split:
        W, beta = np.hstack([W.clip(min=0), (-W).clip(min=0)]), np.vstack([beta, -beta])
    W, beta = np.pad(W, [(0, 0), (0, rank - needed)]), np.pad(beta, [(0, rank - needed), (0, 0)])
    if problem.model == "smf-h":  # the codes are (W'W)^-1 W'x
        beta = W.T @ W @ beta
    H = problem.encode(x.replace(0, W), problem.data).T
    yield _within_bounds(problem, Blocks([W, H, beta, Gamma]))


@declare(models=MODELS, tune={})
def pca_logistic(
    problem: Supervised, x: Blocks, rng: Generator, *, C: Positive | None = None
) -> Points:
    """A baseline for SMF: logistic regression on the leading principal components.

    It fits once: W holds the components, and beta and Gamma the regression on them.

    Parameters
    ----------
    C : float, optional
        scikit-learn's inverse ridge. By default 1, after the data is divided by its features'
        median standard deviation, so that its units do not matter.

    References
    ----------
    Pedregosa et al., "Scikit-learn: Machine Learning in Python", JMLR 12, 2011.
    """
    decomposition = require_peer(problem, "sklearn.decomposition")
    if problem.bounds[0] != (None, None):
        raise Unsupported("cannot keep W nonnegative or within other bounds")
    data, rank = problem.data, x[0].shape[1]
    if scipy.sparse.issparse(data) and rank == min(data.shape):  # ARPACK cannot find them all
        data = data.toarray()
    model = decomposition.PCA(rank, random_state=int(rng.integers(2**31)))
    yield _classify_on(problem, x.replace(0, model.fit(data).components_.T), C, _unit(problem, C))


@declare(models=MODELS, tune={})
def nmf_logistic(
    problem: Supervised, x: Blocks, rng: Generator, *, C: Positive | None = None
) -> Points:
    """A baseline for SMF: logistic regression after NMF of the data's positive part.

    It fits once: W holds the atoms, and beta and Gamma the regression on them.

    Parameters
    ----------
    C : float, optional
        scikit-learn's inverse ridge. By default 1, after the data is divided by its features'
        median standard deviation, so that its units do not matter.

    References
    ----------
    Pedregosa et al., "Scikit-learn: Machine Learning in Python", JMLR 12, 2011.
    """
    decomposition = require_peer(problem, "sklearn.decomposition")
    from sklearn.exceptions import ConvergenceWarning

    data = problem.data / (unit := _unit(problem, C))
    data = data.maximum(0) if scipy.sparse.issparse(data) else np.maximum(data, 0)
    if not data.max() > 0:
        raise Unsupported("needs data with a positive entry")
    model = decomposition.NMF(x[0].shape[1], random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        factored = x.replace(0, model.fit(data).components_.T)
    yield _classify_on(problem, factored, C, unit)


def _classify_on(problem: Supervised, x: Blocks, C: float | None, unit: float) -> Blocks:
    W, codes = x[0], problem.encode(x, problem.data)
    features: Array = problem.data @ W if problem.model == "smf-w" else codes
    beta, Gamma = _regress(problem, features, C, unit)
    return _within_bounds(problem, Blocks([W, codes.T, beta, Gamma]))


def _regress(
    problem: Supervised, features: Array, C: float | None, unit: float
) -> tuple[Array, Array]:
    """The features are rescaled, and not C, since the solver's tolerance has units too."""
    weights, Gamma = fit_logistic(problem, features / unit, C=C or 1.0, max_iter=_MOST_ITERATIONS)
    return weights / unit, Gamma


def _unit(problem: Supervised, C: float | None) -> float:
    """The median standard deviation of the data's features that vary, unless C is given."""
    from sklearn.preprocessing import StandardScaler

    if C:
        return 1.0
    scaler = StandardScaler(with_mean=False).fit(problem.data)
    spreads = np.sqrt(scaler.var_)
    varies = spreads == scaler.scale_  # it gives a constant feature the scale 1
    return float(np.median(spreads[varies])) if varies.any() else 1.0


def _within_bounds(problem: Supervised, x: Blocks) -> Blocks:
    inside = problem.project(x)
    if not all(np.array_equal(x[index], inside[index]) for index in (0, 2, 3)):
        raise Unsupported("gives coefficients outside the problem's bounds or `max_norm`")
    return map_point(problem.backend.asarray, inside)
