"""skglm's l1 logistic regression, from our start and with its own stopping rule off."""

import warnings
from typing import Any, Literal

import numpy as np
import scipy.sparse

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, DataMatrix
from stepbench.core.rounding import require_float64
from stepbench.core.solvers import black_box, declare
from stepbench.reference_solvers.peers import require_peer

Method = Literal["prox-newton", "anderson-cd"]


@declare(needs=["prox"], models=["logistic"], epoch=1)
def fit(
    problem: Any, start: Array, iterations: int, seed: int, *, method: Method = "prox-newton"
) -> Array:
    """skglm for logistic regression with `l1`, and perhaps a ridge.

    An iteration chooses a working set, and solves the problem in it roughly.

    Parameters
    ----------
    method : {"prox-newton", "anderson-cd"}
        Within the set: proximal Newton steps, or coordinate descent with Anderson's extrapolation.

    References
    ----------
    Bertrand, Klopfenstein, Bannier, Gidel and Massias, "Beyond L1: Faster and Better Sparse Models
    with skglm", NeurIPS 2022.
    """
    if not problem.l1 or problem.nonconvex or problem.row_count != problem.components:
        raise Unsupported("needs an l1 penalty, no nonconvex one, and one sample per component")
    require_peer(problem, "skglm")
    require_float64(problem.backend)
    return fit_columns(problem, by_columns(problem.data), start, iterations, method)


def by_columns(data: DataMatrix) -> DataMatrix:
    """The data as skglm reads it fastest."""
    return scipy.sparse.csc_matrix(data) if scipy.sparse.issparse(data) else np.asfortranarray(data)


def fit_columns(
    problem: Any, columns: DataMatrix, start: Array, iterations: int, method: Method
) -> Array:
    from skglm import datafits, penalties, solvers
    from sklearn.exceptions import ConvergenceWarning

    l1, both = problem.l1, problem.l1 + problem.ridge
    penalty = penalties.L1_plus_L2(both, l1 / both) if problem.ridge else penalties.L1(l1)
    kind = solvers.ProxNewton if method == "prox-newton" else solvers.AndersonCD
    # Its inner loops ask for a share of what is left, which rounding does not allow for ever.
    solver = kind(max_iter=iterations, tol=1e-10 * l1, fit_intercept=False)
    fitted = columns @ start if start.any() else np.zeros(problem.row_count)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return solver.solve(columns, problem.labels, datafits.Logistic(), penalty, start, fitted)[0]


skglm = black_box(fit)
