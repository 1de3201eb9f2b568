"""One block of a least-squares factorization."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from stepbench.core.backend import Backend
from stepbench.core.points import Array, Scalar
from stepbench.kernels.eigenvalue import largest_eigenvalue
from stepbench.kernels.step import fused_step
from stepbench.protocols.blocks import Bounds


@dataclass(frozen=True, eq=False)
class NonnegativeQuadratic:
    """A block that minimizes tr(U G U')/2 - tr(U' M) over U >= 0, with U of size x rank.

    A `BlockProblem` whose blocks are all such also runs `hals` and `mu`, once it defines
    `nonnegative_data` (whether M can have no negative entry) and `nonzeros` (of its data).

    Parameters
    ----------
    gram : array
        G, rank x rank.
    cross : array
        M, size x rank.
    backend : Backend
        The problem's `backend`.
    transposed : bool
        Whether the point holds U' instead of U.

    Examples
    --------
    >>> import numpy as np, stepbench as sb
    >>> block = sb.NonnegativeQuadratic(np.eye(1), np.ones((2, 1)), sb.problem("quartic").backend)
    >>> block.gradient(np.zeros((2, 1))).ravel()
    array([-1., -1.])
    """

    bounds: ClassVar[Bounds] = (0.0, None)
    gram: Array
    cross: Array
    backend: Backend
    transposed: bool = False

    def orient(self, block: Array) -> Array:
        return block.T if self.transposed else block

    def gradient(self, block: Array) -> Array:
        rows = self.gram @ self.orient(block).T - self.cross.T
        return self.orient(rows.T)

    def project(self, block: Array) -> Array:
        return self.backend.xp.maximum(block, 0.0)

    def step(self, block: Array, size: float, L: Scalar) -> Array:
        return fused_step(self.backend, self, block, size, L)

    @cached_property
    def lipschitz(self) -> Scalar:
        return largest_eigenvalue(self.gram, self.backend)

    def value(self, block: Array) -> Scalar:
        factor, xp = self.orient(block), self.backend.xp
        return xp.sum(self.gram * (factor.T @ factor)) / 2 - xp.sum(factor * self.cross)
