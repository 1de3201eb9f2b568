"""scikit-learn's NMF, from our start and with its own stopping rule off."""

import warnings
from typing import Any

import scipy.sparse

from stepbench.core.points import Blocks
from stepbench.core.solvers import black_box, declare
from stepbench.kernels.matrices import is_mostly_zeros
from stepbench.options import Flag
from stepbench.protocols.blocks import Factorization
from stepbench.reference_solvers.block.cycle import require_nonnegative_data
from stepbench.reference_solvers.peers import require_peer


@declare(models=["nmf"])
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

    With `compress`, dense data that is mostly zeros is passed as CSR, as our solvers treat it.
    """
    settings = {"max_iter": iterations, "shuffle": shuffle, "random_state": seed}
    return _fit(problem, start, compress, solver="cd", **settings)


@declare(models=["nmf"])
def fit_mu(
    problem: Factorization, start: Blocks, iterations: int, seed: int, *, compress: Flag = True
) -> Blocks:
    """scikit-learn's multiplicative updates for NMF."""
    return _fit(problem, start, compress, solver="mu", max_iter=iterations)


def _fit(problem: Factorization, start: Blocks, compress: bool, **settings: Any) -> Blocks:
    decomposition = require_peer(problem, "sklearn.decomposition")
    require_nonnegative_data(problem)
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning

    data = problem.data
    if compress and is_mostly_zeros(data):
        data = scipy.sparse.csr_array(data)
    # The function, unlike the estimator, computes no final error: the peer's fastest form.
    with config_context(assume_finite=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        W, H, _ = decomposition.non_negative_factorization(
            data, *start, n_components=len(start[1]), init="custom", tol=0, **settings
        )
    return Blocks([W, H])


sklearn_cd = black_box(fit_cd)
sklearn_mu = black_box(fit_mu)
