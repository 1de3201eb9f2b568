"""The data of supervised matrix factorization, and what its value and its blocks share."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from stepbench.core.points import Array, Blocks, DataMatrix
from stepbench.kernels.eigenvalue import largest_eigenvalue
from stepbench.kernels.low_rank import Spectrum
from stepbench.kernels.matrices import Multiplier, has_cancelled, squared_norm, squared_residual
from stepbench.kernels.projections import project_box, project_norm_ball
from stepbench.problems.blocks import BlockProblem
from stepbench.problems.memo import AtLastPoint
from stepbench.problems.supervised.loss import least_loss, probabilities
from stepbench.protocols.blocks import Bounds
from stepbench.protocols.operations import FREE, Operations


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SupervisedTerms(BlockProblem):
    """sum_i loss(y_i, a_i) + xi |X - W H|^2 + ridge (|C|^2 + |Gamma|^2), with X = `data`'.

    C is W beta in SMF-W and beta' H in SMF-H. `stepbench.protocols.supervised` has the shapes.
    """

    data: DataMatrix
    labels: Array
    auxiliary: Array
    classes: tuple[object, ...]
    intercept: bool
    model: str
    rank: int
    xi: float
    ridge: float
    bounds: tuple[Bounds, ...]
    max_norms: tuple[float | None, ...] = (None,) * 4

    operations: ClassVar[Operations] = dict.fromkeys(
        ["model", "rank", "xi", "ridge", "bounds", "max_norms", "intercept", "loss_curvature"], FREE
    )

    @property
    def loss_curvature(self) -> float:
        return 0.25 if len(self.classes) == 2 else 0.5

    @cached_property
    def trivial_objective(self) -> float:
        """At zero factors and the best Gamma."""
        auxiliary, indicators = map(self.backend.to_host, (self.auxiliary, self._indicators))
        return self.xi * self._squared_norm + least_loss(auxiliary, indicators, self.ridge)

    def loss_gradient(self, logits: Array) -> Array:
        return probabilities(logits, self.backend.xp) - self._indicators

    def _project_block(self, index: int, block: Array) -> Array:
        if radius := self.max_norms[index]:
            return project_norm_ball(self.backend.xp, block, radius, *self.bounds[index])
        return project_box(self.backend.xp, block, *self.bounds[index])

    def _features(self, x: Blocks) -> Array:
        return self._filtered(x[0]) if self.model == "smf-w" else x[1].T

    def _logits(self, x: Blocks) -> Array:
        return self._features(x) @ x[2] + self.auxiliary @ x[3]

    def _squared_error(self, W: Array, H: Array) -> float:
        xp = self.backend.xp
        terms = (W.T @ W) * (H @ H.T)
        error = self._squared_norm + float(xp.sum(terms) - 2 * xp.sum(self._filtered(W) * H.T))
        # Signed components can be large and cancel, which costs digits as a close fit does.
        if has_cancelled(error, max(self._squared_norm, float(xp.max(terms))), self.backend):
            return squared_residual(self.data, H.T, W.T, xp)
        return error

    @cached_property
    def _multiplier(self) -> Multiplier:
        return Multiplier(self.data)

    @cached_property
    def _filtered(self) -> AtLastPoint:
        """W -> data @ W, which all four blocks need and only one changes."""
        return AtLastPoint(self._multiplier.times, self.backend.xp)

    @cached_property
    def _indicators(self) -> Array:
        labels = self.backend.to_host(self.labels)
        return self.backend.asarray(1.0 * (labels[:, None] == np.arange(1, len(self.classes))))

    @cached_property
    def _squared_norm(self) -> float:
        return squared_norm(self.data, self.backend.xp)

    @cached_property
    def _spectral_norm(self) -> float:
        """Of the data, squared."""
        return Spectrum(self._multiplier, self.backend).squared_norm()

    @cached_property
    def _auxiliary_norm(self) -> float:
        """Spectral, squared."""
        if not self.auxiliary.shape[1]:
            return 0.0
        return float(largest_eigenvalue(self.auxiliary.T @ self.auxiliary, self.backend))

    @property
    def _classifier_curvature(self) -> float:
        """A bound on the Hessian of the loss and the ridge in C."""
        reach = self._spectral_norm if self.model == "smf-w" else 1.0
        return self.loss_curvature * reach + 2 * self.ridge
