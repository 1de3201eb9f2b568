"""The Tensor Toolbox's CP, from our start and with its own stopping rule off."""

from typing import Any, Literal

import numpy as np
import scipy.sparse

from stepbench.core.errors import Unsupported
from stepbench.core.points import Blocks
from stepbench.core.rounding import require_float64
from stepbench.core.solvers import black_box, declare
from stepbench.options import Count, NonNegative
from stepbench.reference_solvers.block.als import require_signed
from stepbench.reference_solvers.block.cycle import penalties
from stepbench.reference_solvers.peers import require_peer


@declare(models=["cp"])
def fit_als(problem: Any, start: Blocks, iterations: int, seed: int) -> Blocks:
    """pyttb's `cp_als` for signed CP, dense or sparse, which computes the models of `als`.

    For each factor in turn, U <- M G^-1, and its columns are then rescaled.

    References
    ----------
    Bader and Kolda, "Efficient MATLAB Computations with Sparse and Factored Tensors", SIAM J. Sci.
    Comput. 30(1), 2007.
    """
    require_signed(problem)
    return _fit("cp_als", problem, start, maxiters=iterations, stoptol=0, fixsigns=False)


@declare(models=["cp"])
def fit_apr(
    problem: Any,
    start: Blocks,
    iterations: int,
    seed: int,
    *,
    algorithm: Literal["mu", "pdnr", "pqnr"] = "mu",
    inner: Count = 10,
    stoptol: NonNegative = 0.0,
) -> Blocks:
    """pyttb's `cp_apr`, alternating Poisson regression, for CP under the KL loss.

    Each factor in turn takes `inner` updates, by default U <- U * ((X / model) K) / (1 K), for the
    Khatri-Rao product K of the others.

    Parameters
    ----------
    algorithm : {"mu", "pdnr", "pqnr"}
        Multiplicative updates, or Newton or quasi-Newton steps in each row.
    inner : int
        The most updates of a factor in one iteration.
    stoptol : float
        The violation of the KKT conditions at which it leaves a factor, or stops. Its own is 1e-4.

    References
    ----------
    Chi and Kolda, "On Tensors, Sparsity, and Nonnegative Factorizations", SIAM J. Matrix Anal.
    Appl. 33(4), 2012.
    """
    if problem.loss != "kl":
        raise Unsupported("needs loss=kl")
    settings = {"maxiters": iterations, "algorithm": algorithm, "maxinneriters": inner}
    return _fit("cp_apr", problem, start, stoptol=stoptol, **settings)


def _fit(method: str, problem: Any, start: Blocks, **settings: Any) -> Blocks:
    if problem.masked or any(penalties(problem)):
        raise Unsupported("takes no missing entries and no penalty")
    require_float64(problem.backend)
    pyttb, data = require_peer(problem, "pyttb"), problem.data
    if scipy.sparse.issparse(data):
        listed = data.tocoo()
        tensor = pyttb.sptensor(np.array(listed.coords, int).T, listed.data[:, None], data.shape)
    else:
        tensor = pyttb.tensor(data)
    init = pyttb.ktensor([np.asfortranarray(factor) for factor in start])
    fitted, *_ = getattr(pyttb, method)(tensor, problem.rank, init=init, printitn=0, **settings)
    first, *others = fitted.factor_matrices
    return Blocks([first * fitted.weights, *others])


pyttb_als = black_box(fit_als)
pyttb_apr = black_box(fit_apr)
