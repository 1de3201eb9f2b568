"""Logistic regression on columns so nearly parallel that rounding wipes out the Hessian.

A large common offset does that, as in timestamps. Every method then stalls far from the minimum,
with a gradient that looks small.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from stepbench.core.points import Array
from stepbench.protocols.problem import Points

# Up to this condition number, products with the Hessian keep enough digits.
_SAFE_CONDITION = 1e12
# The most multiplications in a Gram matrix, and the most entries of sparse data made dense.
_MOST_WORK, _MOST_MADE_DENSE = 2 * 10**10, 10**7
# The share of the largest singular value, or of the objective, that rounding may explain.
_ROUNDING = 1e-13
_MOST_STEPS, _MOST_HALVINGS, _ARMIJO = 50, 40, 1e-4


def needs_principal_axes(problem: Any, columns: int) -> bool:
    """Whether the Hessian may be that ill-conditioned, and an SVD of the data is affordable."""
    rows = problem.row_count
    if problem.nonconvex or problem.l1 or rows * columns * min(rows, columns) > _MOST_WORK:
        return False
    if problem.is_sparse and rows * columns > _MOST_MADE_DENSE:
        return False
    # With no ridge there is no bound, so the default one stands in.
    return bool(problem.mean_component_lipschitz > _SAFE_CONDITION * (problem.ridge or 1 / rows))


def newton_on_principal_axes(problem: Any, x: Array, rng: Generator) -> Points:
    """Along these the columns differ only in scale, which costs Newton's method no digits."""
    A = problem.data.toarray() if problem.is_sparse else problem.data
    _, singular_values, axes = np.linalg.svd(np.linalg.qr(A, mode="r"), full_matrices=False)
    axes = axes[singular_values > _ROUNDING * singular_values[0]]
    signs, weights = np.sign(problem.labels), abs(problem.labels) / problem.components
    rotated, margins, ridge = signs[:, None] * (A @ axes.T), signs * (A @ x), problem.ridge

    def value_at(margins: Array, x: Array) -> float:
        return float(weights @ np.logaddexp(0, -margins) + ridge / 2 * (x @ x))

    for _ in range(_MOST_STEPS):
        value, slopes = value_at(margins, x), weights * expit(-margins)
        gradient = ridge * (axes @ x) - slopes @ rotated
        step = -_solve(np.sqrt(slopes * expit(margins))[:, None] * rotated, ridge, gradient)
        for _ in range(_MOST_HALVINGS):
            if not (promised := -float(gradient @ step)) > _ROUNDING * value:
                return
            trial = margins + rotated @ step, x + step @ axes
            if value_at(*trial) <= value - _ARMIJO * promised:
                break
            step /= 2
        else:
            return
        margins, x = trial
        yield x


def _solve(root: Array, ridge: float, vector: Array) -> Array:
    """With root'root + ridge I, which is scaled to a unit diagonal and kept from being singular."""
    hessian, identity = root.T @ root, np.eye(len(vector))
    hessian += (ridge + np.finfo(float).tiny) * identity
    scales = np.sqrt(hessian.diagonal())
    scaled = hessian / scales / scales[:, None] + _ROUNDING * identity
    return np.linalg.solve(scaled, vector / scales) / scales
