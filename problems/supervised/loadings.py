"""Which features make up each factor of a fitted SMF, and how it bears on the labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stepbench.core.points import Array, Blocks
from stepbench.kernels.matrices import column_norms
from stepbench.problems.supervised.objective import SupervisedObjective

_ROUNDING = 1e-10


def unit_factors(problem: SupervisedObjective, x: Blocks) -> tuple[Array, Array]:
    """W with columns of length 1, the largest part of W H first, and beta in those units.

    Without constraints any invertible mixture of the factors is the same model, and a solver's
    is an accident of its start. So they become the principal axes of W H, which are not. An
    axis that bears on neither the data nor the labels is arbitrary too, and is returned as zero.
    """
    W, H, beta, _ = x
    filters = problem.model == "smf-w"
    if all(bounds == (None, None) for bounds in problem.bounds[:3]):
        basis, triangle = np.linalg.qr(W)
        turn, sizes, _ = np.linalg.svd(triangle @ H, full_matrices=False)
        axes = basis @ turn
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
        effects = axes.T @ ((W if filters else np.linalg.pinv(W).T) @ beta)
        bears = abs(effects).max(axis=1) > _ROUNDING * abs(effects).max()
        return axes * (bears | (sizes > _ROUNDING * sizes[0])), effects
    lengths = column_norms(W)
    order = np.argsort(-lengths * column_norms(H.T), kind="stable")
    lengths = np.where(lengths > 0, lengths, 1)
    return (W / lengths)[:, order], (beta.T * lengths ** (1 if filters else -1)).T[order]


def top_features(
    problem: SupervisedObjective, x: Blocks, names: Sequence[object], count: int
) -> pd.DataFrame:
    axes, effects = unit_factors(problem, x)
    first, *others = problem.classes
    columns = [f"logit of {other} against {first}" for other in others]
    rows = [
        [factor + 1, names[at], axis[at], *effects[factor]]
        for factor, axis in enumerate(axes.T)
        for at in np.argsort(-np.abs(axis), kind="stable")[:count]
        if axis[at]
    ]
    return pd.DataFrame(rows, columns=["factor", "feature", "loading", *columns])
