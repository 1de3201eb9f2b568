"""How well a fit recovers the factors that were planted."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from stepbench.core.points import Array
from stepbench.problems.factorization.nndsvd import unit_columns


def factor_match_score(planted: Sequence[Array], fitted: Sequence[Array]) -> float:
    """The mean cosine between each planted rank-one term and its partner, from 0 to 1.

    Factors are size x rank, and the ranks may differ. Partners are paired for the highest score, so
    neither the order nor the scale of the components matters. One with no partner counts as 0.
    """
    from scipy.optimize import linear_sum_assignment

    pairs = zip(planted, fitted, strict=True)
    cosines: Any = math.prod(unit_columns(one).T @ unit_columns(other) for one, other in pairs)
    if not np.isfinite(cosines).all():
        return math.nan
    # Sparse planted factors can have a column of zeros, which leaves nothing to recover.
    cosines = np.clip(cosines[np.all([U.any(axis=0) for U in planted], axis=0)], 0, 1)
    return float(cosines[linear_sum_assignment(cosines, maximize=True)].sum() / len(cosines))
