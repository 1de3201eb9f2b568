"""scikit-learn's NMF, from our start and with its own stopping rule off."""

import warnings
from typing import Any

import scipy.sparse

from stepbench.core.points import Blocks
from stepbench.core.solvers import black_box, declare
from stepbench.kernels.matrices import is_mostly_zeros
from stepbench.options import Flag
from stepbench.protocols.blocks import Factorization
from stepbench.reference_solvers.block.cycle import (
    is_multilinear,
    penalties,
    require_nonnegative_data,
)
from stepbench.reference_solvers.peers import require_peer


@declare(needs=["prox"], models=["nmf"])
def fit_cd(
    problem: Factorization,
    start: Blocks,
    iterations: int,
    seed: int,
    *,
    shuffle: Flag = False,
    compress: Flag = True,
) -> Blocks:
    """scikit-learn's coordinate descent for NMF, which computes the iterates of `hals`.

    For each column j of each factor in turn, u_j <- max(0, u_j + (M_j - U G_j) / G_jj).

    Parameters
    ----------
    shuffle : bool
        Take the columns in a random order.
    compress : bool
        Pass dense data that is mostly zeros as CSR, as our solvers treat it.

    References
    ----------
    Cichocki and Phan, "Fast Local Algorithms for Large Scale Nonnegative Matrix and Tensor
    Factorizations", IEICE Trans. Fundamentals E92-A(3), 2009.
    Pedregosa et al., "Scikit-learn: Machine Learning in Python", JMLR 12, 2011.
    """
    require_nonnegative_data(problem)
    settings = {"max_iter": iterations, "shuffle": shuffle, "random_state": seed}
    return _fit(problem, start, compress, solver="cd", **settings)


@declare(needs=["prox"], models=["nmf"])
def fit_mu(
    problem: Factorization, start: Blocks, iterations: int, seed: int, *, compress: Flag = True
) -> Blocks:
    """scikit-learn's multiplicative updates for NMF, under the squared or the KL loss.

    U <- U * M / (U G), entry by entry, as in `mu`.

    Parameters
    ----------
    compress : bool
        Pass dense data that is mostly zeros as CSR, as our solvers treat it.

    References
    ----------
    Lee and Seung, "Algorithms for Non-negative Matrix Factorization", NeurIPS 2000.
    Pedregosa et al., "Scikit-learn: Machine Learning in Python", JMLR 12, 2011.
    """
    require_nonnegative_data(problem, kl=True)
    is_kl = is_multilinear(problem) and problem.loss == "kl"
    loss = "kullback-leibler" if is_kl else "frobenius"
    return _fit(problem, start, compress, solver="mu", max_iter=iterations, beta_loss=loss)


def _fit(problem: Factorization, start: Blocks, compress: bool, **settings: Any) -> Blocks:
    decomposition = require_peer(problem, "sklearn.decomposition")
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning

    data = problem.data
    if compress and is_mostly_zeros(data):
        data = scipy.sparse.csr_array(data)
    l1, l2 = penalties(problem)
    if both := l1 + l2:  # it multiplies each factor's weight by the other's length
        samples, features = data.shape
        settings |= {"alpha_W": both / features, "alpha_H": both / samples, "l1_ratio": l1 / both}
    # The function, unlike the estimator, computes no final error: the peer's fastest form.
    with config_context(assume_finite=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        W, H, _ = decomposition.non_negative_factorization(
            data, *start, n_components=len(start[1]), init="custom", tol=0, **settings
        )
    return Blocks([W, H])


sklearn_cd = black_box(fit_cd)
sklearn_mu = black_box(fit_mu)
