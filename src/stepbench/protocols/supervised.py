"""Problems that factor data and classify it at once."""

from typing import Protocol

from stepbench.core.points import Array, Blocks, DataMatrix
from stepbench.protocols.blocks import Blockwise, Bounds


class Supervised(Blockwise, Protocol):
    """Supervised matrix factorization, at points (W, H, beta, Gamma).

    With n samples, p features, q auxiliary columns, rank r and k + 1 classes, W is p x r, H is
    r x n, beta is r x k and Gamma is q x k. The logits, n x k, are F beta + `auxiliary` Gamma.
    """

    #: "smf-w", whose features F are `data` W, or "smf-h", where they are H'.
    model: str
    #: n x p, dense or CSR.
    data: DataMatrix
    #: Each sample's class, from 0 to k.
    labels: Array
    #: n x q: a column of ones if there is an `intercept`, then the covariates.
    auxiliary: Array
    intercept: bool
    xi: float
    ridge: float
    bounds: tuple[Bounds, ...]
    #: The greatest Frobenius norm of each block, or None.
    max_norms: tuple[float | None, ...]

    @property
    def loss_curvature(self) -> float:
        """A bound on the Hessian of one sample's loss in its logits."""

    def remark(self, text: str) -> None:
        """Add to the run's message."""

    def loss_gradient(self, logits: Array) -> Array:
        """Probabilities less one-hot labels, n x k: the loss's gradient in the logits."""

    def encode(self, x: Blocks, data: DataMatrix) -> Array:
        """Least-squares codes of the rows of `data` on W, within H's bounds; on the host."""
