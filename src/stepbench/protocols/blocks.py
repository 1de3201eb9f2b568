"""Problems that can be solved one block at a time."""

from typing import Protocol, TypeAlias

from stepbench.core.points import Array, Blocks, DataMatrix, Scalar
from stepbench.protocols.smooth import Smooth

#: The least and the greatest value of any entry; None is no limit.
Bounds: TypeAlias = tuple[float | None, float | None]


class Block(Protocol):
    """The problem in one block, with the other blocks held fixed."""

    @property
    def lipschitz(self) -> Scalar:
        """A positive bound on the norm of the block's Hessian."""

    @property
    def bounds(self) -> Bounds:
        """The box that `project` projects onto. A block with another set does not offer it."""

    def gradient(self, block: Array) -> Array: ...

    def project(self, block: Array) -> Array: ...


class QuadraticBlock(Block, Protocol):
    """A block that minimizes tr(U G U')/2 - tr(U' M) over U >= 0, with U of size x rank."""

    @property
    def gram(self) -> Array:
        """G, rank x rank."""

    @property
    def cross(self) -> Array:
        """M, size x rank."""

    def orient(self, block: Array) -> Array:
        """Turn the block as the point holds it into U, or U back into the block."""

    def step(self, block: Array, size: float, L: Scalar) -> Array:
        """Proj(block - size * gradient / L) in one pass. `L` may lie on the device."""

    def value(self, block: Array) -> Scalar:
        """The quadratic at this block: the objective, less a constant of the problem."""


class Blockwise(Smooth, Protocol):
    """A problem whose point is a tuple of blocks."""

    def block(self, x: Blocks, index: int) -> Block: ...


class Factorization(Blockwise, Protocol):
    """A nonnegative least-squares fit of `data`, quadratic in each block."""

    #: "nmf" or "cp": tells an adapter whether its library fits this model.
    model: str
    data: DataMatrix
    nonnegative_data: bool
    nonzeros: int
    trivial_objective: float

    def block(self, x: Blocks, index: int) -> QuadraticBlock: ...
