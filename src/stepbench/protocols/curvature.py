"""Problems that offer second derivatives. Their point is a vector of length p."""

from typing import Protocol

from stepbench.core.points import Array
from stepbench.protocols.smooth import Smooth


class Curved(Smooth, Protocol):
    """A twice differentiable objective. Only `hessian` may take p x p memory."""

    constrained: bool

    def log(self, /, **values: float) -> None:
        """Give the trace a solver's own numbers."""

    def hessian(self, x: Array) -> Array:
        """H, dense, p x p."""

    def hessian_product(self, x: Array, vector: Array) -> Array:
        """H @ vector. It is called many times at one x."""

    def hessian_diagonal(self, x: Array) -> Array: ...

    def hessian_rows(self, x: Array, indices: Array) -> Array:
        """H[indices, :], for a vector of integers on the backend. These are also its columns."""
