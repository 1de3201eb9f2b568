"""scikit-learn's NMF, from our start and with its own stopping rule off, watched in one call."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import scipy.sparse

from stepbench.core.callbacks import Callback, with_callback
from stepbench.core.points import Array, Blocks
from stepbench.core.solvers import declare
from stepbench.kernels.matrices import is_mostly_zeros
from stepbench.options import Flag
from stepbench.protocols.blocks import Factorization
from stepbench.reference_solvers.block.cycle import (
    has_kl_loss,
    penalties,
    require_nonnegative_data,
)
from stepbench.reference_solvers.peers import require_peer


@declare(needs=["prox"], models=["nmf"])
def fit_cd(
    problem: Factorization,
    start: Blocks,
    callback: Callback,
    seed: int,
    *,
    shuffle: Flag = False,
    compress: Flag = True,
) -> None:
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
    with _watched(problem, "_update_coordinate_descent", 2, lambda W, Ht: callback((W, Ht.T))):
        last = _fit(problem, start, compress, solver="cd", shuffle=shuffle, random_state=seed)
    callback(last)  # it stops by itself where the gradient is exactly zero


@declare(needs=["prox"], models=["nmf"])
def fit_mu(problem: Any, start: Blocks, callback: Callback, *, compress: Flag = True) -> None:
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
    loss = "kullback-leibler" if has_kl_loss(problem) else "frobenius"
    with _watched(problem, "_multiplicative_update_w", 1, lambda W, H: callback((W, H))):
        _fit(problem, start, compress, solver="mu", beta_loss=loss)


@contextmanager
def _watched(
    problem: Factorization, name: str, per_iteration: int, report: Callable[..., None]
) -> Iterator[None]:
    """Report the factors between iterations, from that update's calls: NMF takes no callback.

    The run is paused inside `report`, and may be ended there at any later time. Others who use
    scikit-learn meanwhile must find it, and its settings, as they left it.
    """
    module = require_peer(problem, "sklearn.decomposition._nmf")
    from sklearn import get_config, set_config

    update, config, calls = getattr(module, name), get_config(), count()

    def watched(data: Any, first: Array, second: Array, *more: Any, **settings: Any) -> Any:
        if not (call := next(calls)):  # the input has been checked
            set_config(**config)
        elif call % per_iteration == 0:
            setattr(module, name, update)
            try:
                report(first, second)
            except BaseException:
                config.update(get_config())
                raise
            setattr(module, name, watched)
        return update(data, first, second, *more, **settings)

    setattr(module, name, watched)
    set_config(assume_finite=True)
    try:
        yield
    finally:
        set_config(**config)
        if getattr(module, name) is watched:
            setattr(module, name, update)


def _fit(problem: Factorization, start: Blocks, compress: bool, **settings: Any) -> Blocks:
    decomposition = require_peer(problem, "sklearn.decomposition")
    data = problem.data
    if compress and is_mostly_zeros(data):
        data = scipy.sparse.csr_array(data)
    l1, l2 = penalties(problem)
    if both := l1 + l2:  # it multiplies each factor's weight by the other's length
        samples, features = data.shape
        settings |= {"alpha_W": both / features, "alpha_H": both / samples, "l1_ratio": l1 / both}
    # The function, unlike the estimator, computes no final error: the peer's fastest form.
    settings |= {"n_components": len(start[1]), "init": "custom", "tol": 0, "max_iter": sys.maxsize}
    W, H, _ = decomposition.non_negative_factorization(data, *start, **settings)
    return Blocks([W, H])


sklearn_cd = with_callback(fit_cd)
sklearn_mu = with_callback(fit_mu)
