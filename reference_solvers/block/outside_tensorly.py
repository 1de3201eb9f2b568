"""TensorLy's CP, from our start and with its own stopping rule off."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse

from stepbench.core.errors import Unsupported
from stepbench.core.points import Blocks
from stepbench.core.solvers import black_box, declare
from stepbench.options import Flag
from stepbench.protocols.blocks import Factorization
from stepbench.reference_solvers.block.als import require_signed
from stepbench.reference_solvers.block.cycle import (
    is_multilinear,
    penalties,
    require_factorization,
    require_nonnegative_data,
)
from stepbench.reference_solvers.peers import require_peer


@declare(needs=["prox"], models=["cp"])
def fit_hals(problem: Factorization, start: Blocks, iterations: int, seed: int) -> Blocks:
    """TensorLy's HALS for nonnegative CP, which sweeps each block several times.

    A sweep is that of `hals`: u_j <- max(0, u_j + (M_j - U G_j) / G_jj) for each column j.
    It takes `l1`, but not `l2`.

    References
    ----------
    Cichocki and Phan, "Fast Local Algorithms for Large Scale Nonnegative Matrix and Tensor
    Factorizations", IEICE Trans. Fundamentals E92-A(3), 2009.
    Kossaifi, Panagakis, Anandkumar and Pantic, "TensorLy: Tensor Learning in Python", JMLR 20(26),
    2019.
    """
    require_factorization(problem)
    _require_no_l2(problem)
    with warnings.catch_warnings():  # it says so of every mode, though all are constrained
        warnings.filterwarnings("ignore", "Sparsity coefficient is ignored")
        settings = {"sparsity_coefficients": penalties(problem)[0] or None}
        return _fit("non_negative_parafac_hals", problem, start, iterations, **settings)


@declare(models=["cp", "nmf"])
def fit_mu(problem: Factorization, start: Blocks, iterations: int, seed: int) -> Blocks:
    """TensorLy's multiplicative updates for nonnegative CP or NMF, also with missing entries.

    U <- U * M / (U G), entry by entry, as in `mu`. Missing entries take the values of the model.

    References
    ----------
    Lee and Seung, "Algorithms for Non-negative Matrix Factorization", NeurIPS 2000.
    Kossaifi, Panagakis, Anandkumar and Pantic, "TensorLy: Tensor Learning in Python", JMLR 20(26),
    2019.
    """
    require_nonnegative_data(problem, masked=True)
    _require_no_l2(problem)
    return _fit("non_negative_parafac", problem, start, iterations)


@declare(models=["cp"])
def fit_als(
    problem: Any, start: Blocks, iterations: int, seed: int, *, linesearch: Flag = False
) -> Blocks:
    """TensorLy's `parafac` for signed CP, which with no mask computes the iterates of `als`.

    For each factor in turn, U <- M G^-1. Missing entries take the values of the model.

    Parameters
    ----------
    linesearch : bool
        Try Bro's extrapolation in every second iteration.

    References
    ----------
    Kossaifi, Panagakis, Anandkumar and Pantic, "TensorLy: Tensor Learning in Python", JMLR 20(26),
    2019.
    """
    require_signed(problem)
    # The line search compares errors, which with no tolerance it records only on request.
    settings = {"linesearch": True, "return_errors": True} if linesearch else {}
    return _fit("parafac", problem, start, iterations, l2_reg=problem.l2, **settings)


def _require_no_l2(problem: Any) -> None:
    if penalties(problem)[1]:
        raise Unsupported("takes no l2 penalty")


def _fit(method: str, problem: Any, start: Blocks, iterations: int, **settings: Any) -> Blocks:
    decomposition, data = require_peer(problem, "tensorly.decomposition"), problem.data
    if scipy.sparse.issparse(data):
        raise Unsupported("needs dense data")
    factors = [start[0], start[1].T] if problem.model == "nmf" else list(start)
    if is_multilinear(problem) and problem.masked:
        settings["mask"] = problem.mask.astype(data.dtype)
        if method == "parafac":  # its first iteration would take the gaps for zeros
            model = require_peer(problem, "tensorly").cp_to_tensor((None, factors))
            data = np.where(problem.mask, data, model)
    fitted = getattr(decomposition, method)(
        data, start[0].shape[1], n_iter_max=iterations, init=(None, factors), tol=0, **settings
    )
    weights, (first, *others) = fitted[0] if settings.get("return_errors") else fitted
    return Blocks([first * weights, *(U.T if problem.model == "nmf" else U for U in others)])


tensorly_als = black_box(fit_als)
tensorly_hals = black_box(fit_hals)
tensorly_mu = black_box(fit_mu)
