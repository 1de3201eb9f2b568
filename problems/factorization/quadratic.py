"""One block of a least-squares factorization."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from stepbench.core.backend import Backend
from stepbench.core.points import Array
from stepbench.kernels.eigenvalue import largest_eigenvalue
from stepbench.protocols.blocks import Bounds


@dataclass(frozen=True, eq=False)
class NonnegativeQuadratic:
    """Minimize tr(U G U')/2 - tr(U' M) over U >= 0, with G = `gram` and M = `cross`.

    U is size x rank. The point holds U', where `transposed` is set.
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

    @cached_property
    def lipschitz(self) -> Array:
        return largest_eigenvalue(self.gram, self.backend)

    def value(self, block: Array) -> Array:
        factor, xp = self.orient(block), self.backend.xp
        return xp.sum(self.gram * (factor.T @ factor)) / 2 - xp.sum(factor * self.cross)
