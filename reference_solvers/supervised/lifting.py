"""SMF as a problem in one matrix of low rank."""

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Blocks
from stepbench.kernels.low_rank import Spectrum
from stepbench.kernels.matrices import Multiplier
from stepbench.kernels.projections import project_box
from stepbench.protocols.supervised import Supervised


class Lifting:
    """Z = [B, C] = left [right', beta], where B fits `data` and C is the classifier.

    (left, right) is (W, H') in SMF-W, and (H', W) in SMF-H. A gradient step takes B to
    (1 - data_weight) B + data_weight * data, and C to shrinkage * C plus the loss's part.
    """

    def __init__(self, problem: Supervised, step_size: float | None) -> None:
        if any(bounds != (None, None) for bounds in problem.bounds[:3]):
            raise Unsupported("cannot keep W, H or beta nonnegative or within other bounds")
        if any(problem.max_norms):
            raise Unsupported("cannot keep a block within `max_norm`")
        self._problem, self.filters = problem, problem.model == "smf-w"
        samples = Multiplier(problem.data)
        self.data = samples.transposed() if self.filters else samples
        self.spectrum = Spectrum(self.data, problem.backend)
        self._step_size = step_size or 1 / self._lipschitz()
        self.data_weight = 2 * self._step_size * problem.xi
        self.shrinkage = 1 - 2 * self._step_size * problem.ridge

    def factors(self, x: Blocks) -> tuple[Array, ...]:
        """left, right, beta and Gamma."""
        W, H, beta, Gamma = x
        return (W, H.T, beta, Gamma) if self.filters else (H.T, W, beta, Gamma)

    def point(self, left: Array, right: Array, beta: Array, Gamma: Array) -> Blocks:
        W, codes = (left, right) if self.filters else (right, left)
        return Blocks([W, codes.T, beta, Gamma])

    def per_sample(self, columns: Array) -> Array:
        """What columns like those of `left` or C give each sample: its features or logits."""
        return self.data.transposed_times(columns) if self.filters else columns

    def descend(self, logits: Array, Gamma: Array) -> tuple[Array, Array]:
        """The gradient step in the logits, and the next Gamma, given the logits of C alone."""
        problem, auxiliary = self._problem, self._problem.auxiliary
        logit_step = -self._step_size * problem.loss_gradient(logits + auxiliary @ Gamma)
        Gamma = self.shrinkage * Gamma + auxiliary.T @ logit_step
        return logit_step, project_box(problem.backend.xp, Gamma, *problem.bounds[3])

    def _lipschitz(self) -> float:
        """max(2 xi, 2 ridge + alpha s), where s is the squared norm of (C, Gamma) -> logits."""
        problem, auxiliary, s = self._problem, self._problem.auxiliary, 1.0
        if self.filters:
            s = self.spectrum.squared_norm(extra_rows=auxiliary.T)
        elif auxiliary.shape[1]:
            s += float(problem.backend.xp.linalg.eigvalsh(auxiliary.T @ auxiliary)[-1])
        return max(2 * problem.xi, 2 * problem.ridge + problem.loss_curvature * s)
