"""The four blocks of SMF, with the Lipschitz constants of Lee, Lyu and Yao's Algorithm 1."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property

from stepbench.core.points import Array, Blocks, Scalar
from stepbench.kernels.eigenvalue import largest_eigenvalue
from stepbench.problems.supervised.terms import SupervisedTerms


class SupervisedBlock(ABC):
    """What the other blocks decide is computed once, so repeated gradients are cheap."""

    def __init__(self, problem: SupervisedTerms, x: Blocks, index: int) -> None:
        self._problem, self._x, self._xp = problem, x, problem.backend.xp
        self._W, self._H, self._beta, self._Gamma = x
        self._filters, self._index = problem.model == "smf-w", index
        if not problem.max_norms[index]:  # a block offers `bounds` only if they are its whole set
            self.bounds = problem.bounds[index]

    @abstractmethod
    def gradient(self, block: Array) -> Array: ...

    @property
    @abstractmethod
    def lipschitz(self) -> Scalar: ...

    def project(self, block: Array) -> Array:
        return self._problem._project_block(self._index, block)

    @cached_property
    def _offsets(self) -> Array:
        return self._problem.auxiliary @ self._Gamma

    def _errors(self, features: Array, beta: Array) -> Array:
        return self._problem.loss_gradient(features @ beta + self._offsets)

    def _top(self, gram: Array) -> Scalar:
        return largest_eigenvalue(gram, self._problem.backend)

    def _through_beta(self) -> Scalar:
        """The curvature of the loss and the ridge in the factor that beta multiplies."""
        return self._problem._classifier_curvature * self._top(self._beta.T @ self._beta)


class Dictionary(SupervisedBlock):
    """W."""

    @cached_property
    def _gram(self) -> Array:
        return 2 * self._problem.xi * (self._H @ self._H.T)

    @cached_property
    def _cross(self) -> Array:
        return self._problem._multiplier.transposed_times(2 * self._problem.xi * self._H.T)

    def gradient(self, block: Array) -> Array:
        problem, beta = self._problem, self._beta
        if not self._filters:
            return block @ self._gram - self._cross
        errors = self._errors(problem._filtered(block), beta)
        gradient = block @ (self._gram + 2 * problem.ridge * (beta @ beta.T))
        # One pass over the data serves both the loss and the reconstruction.
        gradient += problem._multiplier.transposed_times(
            errors @ beta.T - 2 * problem.xi * self._H.T
        )
        return gradient

    @cached_property
    def lipschitz(self) -> Scalar:
        return self._top(self._gram) + (self._through_beta() if self._filters else 0.0)


class Codes(SupervisedBlock):
    """H."""

    @cached_property
    def _gram(self) -> Array:
        return 2 * self._problem.xi * (self._W.T @ self._W)

    @cached_property
    def _cross(self) -> Array:
        return 2 * self._problem.xi * self._problem._filtered(self._W).T

    def gradient(self, block: Array) -> Array:
        gradient, beta = self._gram @ block - self._cross, self._beta
        if self._filters:
            return gradient
        errors = self._errors(block.T, beta).T
        return gradient + beta @ (errors + 2 * self._problem.ridge * (beta.T @ block))

    @cached_property
    def lipschitz(self) -> Scalar:
        return self._top(self._gram) + (0.0 if self._filters else self._through_beta())


class Coefficients(SupervisedBlock):
    """beta."""

    @cached_property
    def _gram(self) -> Array:
        return self._W.T @ self._W if self._filters else self._H @ self._H.T

    @cached_property
    def _features(self) -> Array:
        return self._problem._features(self._x)

    def gradient(self, block: Array) -> Array:
        gradient = self._features.T @ self._errors(self._features, block)
        return gradient + 2 * self._problem.ridge * (self._gram @ block)

    @cached_property
    def lipschitz(self) -> Scalar:
        bound = self._problem._classifier_curvature * self._top(self._gram)
        return self._xp.maximum(bound, self._problem.backend.tiny)


class AuxiliaryCoefficients(SupervisedBlock):
    """Gamma."""

    @cached_property
    def _scores(self) -> Array:
        return self._problem._features(self._x) @ self._beta

    def gradient(self, block: Array) -> Array:
        problem = self._problem
        errors = problem.loss_gradient(self._scores + problem.auxiliary @ block)
        return problem.auxiliary.T @ errors + 2 * problem.ridge * block

    @cached_property
    def lipschitz(self) -> Scalar:
        problem = self._problem
        bound = problem.loss_curvature * problem._auxiliary_norm + 2 * problem.ridge
        return max(bound, problem.backend.tiny)


BLOCKS = (Dictionary, Codes, Coefficients, AuxiliaryCoefficients)
