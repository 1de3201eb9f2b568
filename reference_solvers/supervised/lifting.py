"""SMF as a problem in one matrix of low rank."""

from functools import cached_property

import numpy as np

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Blocks, inner
from stepbench.kernels.lobpcg import Eigenpairs
from stepbench.kernels.low_rank import Spectrum
from stepbench.kernels.matrices import Multiplier
from stepbench.kernels.projections import project_box
from stepbench.protocols.supervised import Supervised

# No step is over so many times 1/L, even with no fit and no ridge.
_LONGEST = 1e8


class Lifting:
    """Z = [B, C] = left [right', beta], where B fits `data` and C is the classifier.

    (left, right) is (W, H') in SMF-W, and (H', W) in SMF-H. A gradient step takes B to
    (1 - data_weight) B + data_weight * data, and C to shrinkage * C plus the loss's part.

    If `balanced`, C and Gamma are held in units that give them the curvature of B, which is 2 xi.
    """

    def __init__(self, problem: Supervised, balanced: bool = False) -> None:
        if any(bounds != (None, None) for bounds in problem.bounds[:3]):
            raise Unsupported("cannot keep W, H or beta nonnegative or within other bounds")
        if any(problem.max_norms):
            raise Unsupported("cannot keep a block within `max_norm`")
        self._problem, self.filters = problem, problem.model == "smf-w"
        samples = Multiplier(problem.data)
        self.data = samples.transposed() if self.filters else samples
        self.spectrum = Spectrum(self.data, problem.backend)
        self._into_classifier: Array | None = None
        # Z holds `_stretch` times C, and Gamma's step is `_pace` times C's.
        self._stretch = self._pace = 1.0
        if balanced and problem.xi:
            if self._auxiliary_norm:
                reach = self.spectrum.squared_norm() if self.filters else 1.0
                ridge = 2 * problem.ridge / problem.loss_curvature
                self._pace = (reach + ridge) / (self._auxiliary_norm + ridge)
            self._stretch = (self._classifier_curvature / (2 * problem.xi)) ** 0.5

    @property
    def safe_step(self) -> float:
        """1/L, which never raises the objective."""
        return 1 / max(2 * self._problem.xi, self._classifier_curvature / self._stretch**2)

    @property
    def longest_step(self) -> float:
        """The step that ends the fit, or the ridge's shrinking, at once."""
        problem = self._problem
        return 1 / max(2 * problem.xi, 2 * problem.ridge, 1 / (_LONGEST * self.safe_step))

    def factors(self, x: Blocks) -> tuple[Array, ...]:
        """left, right, beta and Gamma."""
        W, H, beta, Gamma = x
        return (
            *((W, H.T) if self.filters else (H.T, W)),
            beta if self._stretch == 1 else self._stretch * beta,
            Gamma,
        )

    def point(self, left: Array, right: Array, beta: Array, Gamma: Array) -> Blocks:
        W, codes = (left, right) if self.filters else (right, left)
        return Blocks([W, codes.T, self._unstretched(beta), Gamma])

    def per_sample(self, columns: Array) -> Array:
        """What columns like those of `left` or C give each sample: its features or logits."""
        return self.data.transposed_times(columns) if self.filters else columns

    def weights(self, step: float) -> tuple[float, float]:
        """data_weight and shrinkage."""
        return 2 * step * self._problem.xi, 1 - 2 * step * self._problem.ridge / self._stretch**2

    def logits(self, scores: Array, Gamma: Array) -> Array:
        """`scores` is `per_sample` of C."""
        logits = self._unstretched(scores)
        return logits + self._problem.auxiliary @ Gamma if Gamma.size else logits

    def logits_at(self, x: Blocks) -> Array:
        left, _, beta, Gamma = self.factors(x)
        return self.logits(self.per_sample(left @ beta), Gamma)

    def update(
        self, x: Blocks, errors: Array, step: float, accuracy: float, basis: Eigenpairs | None
    ) -> tuple[Blocks, Eigenpairs]:
        """LPGD's next point, given the loss's gradient, and a `basis` for the next projection."""
        xp = self._problem.backend.xp
        (left, right, beta, Gamma), (weight, shrinkage) = self.factors(x), self.weights(step)
        size, (rank, classes) = right.shape[0], beta.shape
        if self._into_classifier is None:  # sent to the device once
            columns = np.eye(size + classes, classes, -size)
            self._into_classifier = self._problem.backend.asarray(columns)
        score_step, Gamma = self.descend(errors, Gamma, step)
        # The step leads to weight * [data, 0] + lefts @ rights'.
        lefts = xp.concat(
            [left, self.data.times(score_step) if self.filters else score_step], axis=1
        )
        rights = xp.concat([(1 - weight) * right, shrinkage * beta.T])
        rights = xp.concat([rights, self._into_classifier], axis=1)
        left, rights, basis = self.spectrum.truncate(lefts, rights, weight, rank, accuracy, basis)
        return self.point(left, rights[:size, :], rights[size:, :].T, Gamma), basis

    def descend(self, errors: Array, Gamma: Array, step: float) -> tuple[Array, Array]:
        """The gradient step in the scores, and the next Gamma, given the loss's gradient."""
        problem = self._problem
        if Gamma.size:
            slope = problem.auxiliary.T @ errors + 2 * problem.ridge * Gamma
            moved = Gamma - (step * self._pace / self._stretch**2) * slope
            Gamma = project_box(problem.backend.xp, moved, *problem.bounds[3])
        return (-step / self._stretch) * errors, Gamma

    def squared_moves(self, old: Blocks, new: Blocks) -> tuple[float, float]:
        """How far B has moved, and how far C and Gamma together."""
        (U, V, beta, Gamma), (U2, V2, beta2, Gamma2) = self.factors(old), self.factors(new)
        pairs = [(U, V, U, V, 1), (U, V, U2, V2, -2), (U2, V2, U2, V2, 1)]
        B = sum(sign * float(inner(A.T @ C, B.T @ D)) for A, B, C, D, sign in pairs)
        classifier = (U2 @ beta2 - U @ beta, Gamma2 - Gamma)
        return max(B, 0.0), float(inner(classifier, classifier))

    def _unstretched(self, array: Array) -> Array:
        return array if self._stretch == 1 else array / self._stretch  # spares a GPU a launch

    @cached_property
    def _auxiliary_norm(self) -> float:
        """Spectral, squared."""
        auxiliary, xp = self._problem.auxiliary, self._problem.backend.xp
        return float(xp.linalg.eigvalsh(auxiliary.T @ auxiliary)[-1]) if auxiliary.size else 0.0

    @cached_property
    def _classifier_curvature(self) -> float:
        """2 ridge + alpha s, where s is the squared norm of (C, Gamma) -> logits."""
        problem, pace = self._problem, self._pace
        if self.filters:
            s = self.spectrum.squared_norm(extra_rows=pace**0.5 * problem.auxiliary.T)
        else:
            s = 1 + pace * self._auxiliary_norm
        return 2 * problem.ridge * max(pace, 1) + problem.loss_curvature * s
