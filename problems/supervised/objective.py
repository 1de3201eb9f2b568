"""The objective of supervised matrix factorization, on the samples that a solver may see."""

import math
from dataclasses import dataclass

from stepbench.core.points import Blocks, norm
from stepbench.problems.supervised.blocks import BLOCKS, SupervisedBlock
from stepbench.problems.supervised.loss import total_loss
from stepbench.problems.supervised.terms import SupervisedTerms


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SupervisedObjective(SupervisedTerms):
    """Its value, its gradient and its blocks."""

    def objective(self, x: Blocks) -> float:
        (W, H, beta, Gamma), xp = x, self.backend.xp
        lifted = W @ beta if self.model == "smf-w" else H.T @ beta
        penalty = self.ridge * float(xp.sum(lifted * lifted) + xp.sum(Gamma * Gamma))
        loss = total_loss(self._logits(x), self._indicators, xp)
        return loss + self.xi * self._squared_error(W, H) + penalty

    def block(self, x: Blocks, index: int) -> SupervisedBlock:
        return BLOCKS[index](self, x, index)

    def project(self, x: Blocks) -> Blocks:
        return Blocks([self._project_block(index, block) for index, block in enumerate(x)])

    def lipschitz(self, x: Blocks) -> float:
        """A bound on the joint Hessian's norm at x, and at least its size at a balanced fit."""
        W, H, beta, _ = x
        filters = self.model == "smf-w"
        errors = self.loss_gradient(self._logits(x))
        gradient = self._multiplier.transposed_times(errors) if filters else errors
        gradient = gradient + 2 * self.ridge * ((W if filters else H.T) @ beta)
        coupling = float(norm(gradient)) + 2 * self.xi * math.sqrt(self._squared_error(W, H))
        blocks = sum(float(self.block(x, index).lipschitz) for index in range(len(x)))
        at_fit = (4 * self.xi + self._classifier_curvature) * self._spectral_norm**0.5
        return float(max(blocks + coupling, at_fit))
