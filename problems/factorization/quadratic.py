"""One block of a least-squares factorization."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from stepbench.points import Array
from stepbench.protocols.blocks import Bounds


def largest_eigenvalue(gram: Array, xp: Any) -> Array:
    """The spectral norm of a Gram matrix. Never zero, so that a step can divide by it."""
    # LAPACK raises on overflowed entries; the step overflows anyway, and the run is `diverged`.
    finite = xp.where(xp.isfinite(gram), gram, 0.0)
    return xp.maximum(xp.linalg.eigvalsh(finite)[-1], sys.float_info.min)


@dataclass(frozen=True, eq=False)
class NonnegativeQuadratic:
    """Minimize tr(U G U')/2 - tr(U' M) over U >= 0, with G = `gram` and M = `cross`.

    U is size x rank. The point holds U', where `transposed` is set.
    """

    bounds: ClassVar[Bounds] = (0.0, None)
    gram: Array
    cross: Array
    xp: Any
    transposed: bool = False

    def orient(self, block: Array) -> Array:
        return block.T if self.transposed else block

    def gradient(self, block: Array) -> Array:
        rows = self.gram @ self.orient(block).T - self.cross.T
        return self.orient(rows.T)

    def project(self, block: Array) -> Array:
        return self.xp.maximum(block, 0.0)

    @cached_property
    def lipschitz(self) -> Array:
        return largest_eigenvalue(self.gram, self.xp)

    def value(self, block: Array) -> Array:
        factor, xp = self.orient(block), self.xp
        return xp.sum(self.gram * (factor.T @ factor)) / 2 - xp.sum(factor * self.cross)
