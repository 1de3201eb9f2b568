"""Which methods go before Newton's on a linear model with a ridge."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice, repeat
from typing import Any

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array
from stepbench.kernels.matrices import squared_norm
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.automatic.methods import Finite, Method
from stepbench.reference_solvers.automatic.quasi_newton import price_of_hessian, sampled_newton
from stepbench.reference_solvers.sampling.miso_mu import catalyst

# Bounds on the condition number over the number of components. MISO gains a digit in about as
# many epochs as its root, which up to the first beats Newton's method; on sparse data, the second.
_STRONG_RIDGE, _STRONG_IF_SPARSE = 4, 300
# Times that root: the epochs that it gets, and the passes that six digits cost.
_EPOCHS, _PASSES = 12, 8
# With so many rows for each feature, or so few features, a Hessian is cheap.
_ROWS_FOR_NEWTON, _FEW_FEATURES = 100, 64
# With more rows than features, the mean of an epoch's points is an epoch ahead of the last.
_POINTS_IN_MEAN, _ENTRIES_FOR_MEAN = 6, 500_000
_SAMPLED_ROWS = 128


def before_newton(problem: Any, x: Array, is_plain: bool) -> Iterator[Method]:
    """With `is_plain`, it is logistic regression in float64 on the host, whose data may be read."""
    if not problem.ridge or problem.nonconvex:
        return
    rows, columns = problem.row_count, x.shape[0]
    is_dense = is_plain and not problem.is_sparse
    is_narrow = is_dense and (columns <= _FEW_FEATURES or rows >= _ROWS_FOR_NEWTON * columns)
    # MISO builds its point from zero, so any other start is better left to Newton's method.
    if not is_narrow and not problem.backend.xp.any(x != 0):
        curvature = _mean_curvature(problem) if is_dense else problem.mean_component_lipschitz
        condition = max(curvature / (problem.components * problem.ridge), 1)
        bound: float = _STRONG_IF_SPARSE if problem.is_sparse else _STRONG_RIDGE
        if is_dense:
            bound = max(bound, min(price_of_hessian(rows, columns) / _PASSES, 10) ** 2)
        if condition <= bound:
            is_wide = not problem.is_sparse and rows < columns  # there momentum only slows it
            takes_mean = is_dense and not is_wide and rows * columns >= _ENTRIES_FOR_MEAN
            parts = _POINTS_IN_MEAN if takes_mean and condition == 1 else 1
            settings: Any = {"curvature": 0.0 if is_wide else curvature, "parts": parts}
            name = "miso-mu" if is_wide or condition == 1 else "miso-mu-extrapolated"
            yield name, Finite(partial(_reshuffled_miso, root=math.sqrt(condition), **settings))
    if is_dense:
        yield "L-BFGS on sampled Hessians", Finite(sampled_newton)


def _mean_curvature(problem: Any) -> float:
    """From a sample of the rows: all of them would cost as much as an epoch."""
    sample = problem.data[:: 1 + problem.row_count // _SAMPLED_ROWS]
    return float(squared_norm(sample, np) / len(sample) / 4 + problem.ridge)


def _reshuffled_miso(
    problem: Any, x: Array, rng: Generator, root: float, curvature: float, parts: int
) -> Points:
    """A point for about every half digit: the mean of those after the `parts` of an epoch."""
    count, epochs = problem.components, max(1, round(root / 2))
    parts = min(parts, count)
    orders = (rng.permutation(count) for _ in repeat(None))
    visits = (order[k::parts].copy() for order in orders for k in range(parts))
    points = catalyst(problem, x[None, :], visits.__next__, curvature)
    for _ in range(math.ceil(_EPOCHS * root / epochs)):
        last_epoch = islice(points, (epochs - 1) * parts, epochs * parts)
        yield sum(point[0, :] / parts for point in last_epoch)
