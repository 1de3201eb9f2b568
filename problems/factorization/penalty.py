"""The penalty l1 sum(|U|) + l2 sum(U^2) / 2 on the factors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.points import Array, Scalar
from stepbench.problems.factorization.factor_blocks import Setting
from stepbench.problems.factorization.quadratic import NonnegativeQuadratic

_NEWTON_STEPS = 8


@dataclass(frozen=True, eq=False)
class PenalizedQuadratic(NonnegativeQuadratic):
    """On U >= 0 the penalty is quadratic, so `gram` and `cross` hold it.

    As in any block, `gradient` leaves `l1` to `prox`.
    """

    l1: float = 0.0

    @classmethod
    def of(cls, gram: Array, cross: Array, setting: Setting) -> Self:
        backend, l1 = setting.backend, setting.l1
        return cls(setting.with_ridge(gram), cross - l1, backend, setting.transposed, l1)

    def gradient(self, block: Array) -> Array:
        return super().gradient(block) - self.l1

    def prox(self, block: Array, step: Scalar) -> Array:
        return self.project(block - step * self.l1)


def least_penalty_scales(
    factors: Sequence[Array], l1: float, l2: float, backend: Backend
) -> list[Array]:
    """For each factor a number c per column, with the product 1, that makes the penalty least.

    A column's penalty is a c + b c^2 / 2. At the minimum, a c + b c^2 is the same in every factor,
    and Newton's method finds its logarithm. A component that has vanished in one factor gets ones.
    """
    a, b = (
        weight
        * np.array([backend.to_host(backend.xp.sum(abs(U) ** p, axis=0)) for U in factors], float)
        for weight, p in ((l1, 1), (l2, 2))
    )
    alive = (a + b > 0).all(axis=0)
    a, b = np.where(alive, a, 1.0), np.where(alive, b, 1.0)
    level = np.exp(np.log(a + b).mean(axis=0))
    for _ in range(_NEWTON_STEPS if l1 and l2 else 1):
        c = 2 * level / (a + np.hypot(a, 2 * np.sqrt(b) * np.sqrt(level)))
        level *= np.exp(-np.log(c).sum(axis=0) / (level / (level + b * c * c)).sum(axis=0))
    return [backend.asarray(row) for row in c / np.exp(np.log(c).mean(axis=0))]
