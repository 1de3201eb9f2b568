"""TensorLy's nonnegative CP, from our start and with its own stopping rule off."""

from collections.abc import Callable
from typing import Any

from stepbench.core.points import Blocks
from stepbench.core.solvers import black_box, declare
from stepbench.protocols.blocks import Factorization
from stepbench.reference_solvers.block.cycle import require_nonnegative_data
from stepbench.reference_solvers.peers import require_peer


@declare(models=["cp"])
def fit_hals(problem: Factorization, start: Blocks, iterations: int, seed: int) -> Blocks:
    """TensorLy's HALS for nonnegative CP, which sweeps each block several times.

    A sweep is that of `hals`: u_j <- max(0, u_j + (M_j - U G_j) / G_jj) for each column j.

    References
    ----------
    Cichocki and Phan, "Fast Local Algorithms for Large Scale Nonnegative Matrix and Tensor
    Factorizations", IEICE Trans. Fundamentals E92-A(3), 2009.
    Kossaifi, Panagakis, Anandkumar and Pantic, "TensorLy: Tensor Learning in Python", JMLR 20(26),
    2019.
    """
    decomposition = require_peer(problem, "tensorly.decomposition")
    return _fit(decomposition.non_negative_parafac_hals, problem, start, iterations)


@declare(models=["cp"])
def fit_mu(problem: Factorization, start: Blocks, iterations: int, seed: int) -> Blocks:
    """TensorLy's multiplicative updates for nonnegative CP.

    U <- U * M / (U G), entry by entry, as in `mu`.

    References
    ----------
    Lee and Seung, "Algorithms for Non-negative Matrix Factorization", NeurIPS 2000.
    Kossaifi, Panagakis, Anandkumar and Pantic, "TensorLy: Tensor Learning in Python", JMLR 20(26),
    2019.
    """
    decomposition = require_peer(problem, "tensorly.decomposition")
    require_nonnegative_data(problem)
    return _fit(decomposition.non_negative_parafac, problem, start, iterations)


def _fit(
    method: Callable[..., Any], problem: Factorization, start: Blocks, iterations: int
) -> Blocks:
    weights, factors = method(
        problem.data, start[0].shape[1], n_iter_max=iterations, init=(None, list(start)), tol=0
    )
    return Blocks([factors[0] * weights, *factors[1:]])


tensorly_hals = black_box(fit_hals)
tensorly_mu = black_box(fit_mu)
