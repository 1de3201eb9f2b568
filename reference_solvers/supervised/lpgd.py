from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array, Blocks, inner
from stepbench.core.solvers import Range, declare
from stepbench.kernels.lbfgs import noise_in
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.supervised import Supervised
from stepbench.reference_solvers.supervised.common import MODELS
from stepbench.reference_solvers.supervised.lifting import Lifting

Constants: TypeAlias = Literal["practical", "theory"]

_STEP_RANGE = Range(0.5, 1000, unit=lambda problem, start: Lifting(problem).safe_step)
# A step that raises the objective is divided by so much. None is over so many times 1/L.
_BACKTRACK, _LONGEST = 4, 1e8


@declare(models=MODELS, tune={"step": _STEP_RANGE})
def lpgd(
    problem: Supervised,
    x: Blocks,
    rng: Generator,
    *,
    step: Positive | None = None,
    constants: Constants = "practical",
    accuracy: Positive = 1e-8,
) -> Points:
    """Low-rank projected gradient descent on the lifted SMF problem.

    Z <- SVD_r(Z - step * gradient), for Z = W [H, beta] in SMF-W and H' [W', beta] in SMF-H, with a
    plain gradient step in Gamma. Z is never formed: the matrix to project is a multiple of the data
    plus one of rank r + k.

    Parameters
    ----------
    step : float, optional
        One step size for every iteration.
    constants : {"practical", "theory"}
        The step, if none is given. `theory` is 1/L, for the L of the lifted problem. `practical`
        is one over the curvature along the last move, between 1/L and 1 / (2 max(xi, ridge)), and
        is shortened until the objective falls.
    accuracy : float
        Bounds the projection's residuals, relative to its largest singular value.

    References
    ----------
    Lee, Lyu and Yao, "Exponentially Convergent Algorithms for Supervised Matrix Factorization",
    NeurIPS 2023.
    Barzilai and Borwein, "Two-Point Step Size Gradient Methods", IMA J. Numer. Anal. 8(1), 1988.
    """
    Z, xp, basis = Lifting(problem), problem.backend.xp, None
    size, (rank, classes) = Z.factors(x)[1].shape[0], x[2].shape
    into_classifier = problem.backend.asarray(np.eye(size + classes, classes, -size))

    def update(x: Blocks, errors: Array, step_size: float) -> Blocks:
        nonlocal basis
        (left, right, beta, Gamma), (weight, shrinkage) = Z.factors(x), Z.weights(step_size)
        score_step, Gamma = Z.descend(errors, Gamma, step_size)
        # The step leads to weight * [data, 0] + lefts @ rights'.
        lefts = xp.concat([left, Z.data.times(score_step) if Z.filters else score_step], axis=1)
        rights = xp.concat([(1 - weight) * right, shrinkage * beta.T])
        rights = xp.concat([rights, into_classifier], axis=1)
        left, rights, basis = Z.spectrum.truncate(lefts, rights, weight, rank, accuracy, basis)
        return Z.point(left, rights[:size, :], rights[size:, :].T, Gamma)

    if step is None and constants == "practical":
        yield from _with_spectral_steps(problem, Z, x, update)
    step = step or Z.safe_step
    while True:
        yield (x := update(x, problem.loss_gradient(_logits(Z, x)), step))


def _logits(Z: Lifting, x: Blocks) -> Array:
    left, _, beta, Gamma = Z.factors(x)
    return Z.logits(Z.per_sample(left @ beta), Gamma)


def _with_spectral_steps(
    problem: Supervised, Z: Lifting, x: Blocks, update: Callable[[Blocks, Array, float], Blocks]
) -> Points:
    """No one step will do: the fit wants 1 / (2 xi), and the classifier oscillates above 2/L."""
    shortest = Z.safe_step
    step = longest = 1 / max(2 * problem.xi, 2 * problem.ridge, 1 / (_LONGEST * shortest))
    value, logits = problem.objective(x), _logits(Z, x)
    errors = problem.loss_gradient(logits)
    while True:
        new = update(x, errors, step)
        if not (fall := value - (lower := problem.objective(new))) > 0 and step > shortest:
            step = max(step / _BACKTRACK, shortest)
            del new  # with many features, each copy of W counts
            continue
        new_errors = problem.loss_gradient(new_logits := _logits(Z, new))
        fit, classifier = Z.squared_moves(x, new)
        curvature = float(inner(new_logits - logits, new_errors - errors))
        curvature += 2 * (problem.xi * fit + problem.ridge * classifier)
        # Once rounding hides the fall, nothing would show that a long step is too long.
        is_seen = curvature > 0 and fall > noise_in(value, problem.backend)
        step = min(max((fit + classifier) / curvature, shortest), longest) if is_seen else shortest
        x, value, logits, errors = new, lower, new_logits, new_errors
        yield x


@declare(models=MODELS, tune={"step": _STEP_RANGE})
def lpgd_warm(
    problem: Supervised,
    x: Blocks,
    rng: Generator,
    *,
    step: Positive | None = None,
    constants: Constants = "practical",
) -> Points:
    """The fast variant of `lpgd`: its projection is one subspace iteration from the last point.

    With T the matrix that `lpgd` would project and Z = U V', the next Z is Q Q' T, for an
    orthonormal basis Q of T V. That takes two passes over the data and no eigenproblem.

    Parameters
    ----------
    step : float, optional
        One step size for every iteration.
    constants : {"practical", "theory"}
        If no step is given, it is 1/L. `practical` first changes the units of the classifier, so
        that its curvature is that of the fit. The objective stays the same.

    References
    ----------
    Lee, Lyu and Yao, "Exponentially Convergent Algorithms for Supervised Matrix Factorization",
    NeurIPS 2023. The projection and the units are ours.
    """
    Z, xp = Lifting(problem, balanced=step is None and constants == "practical"), problem.backend.xp
    left, right, beta, Gamma = Z.factors(x)
    step = step or Z.safe_step
    (weight, shrinkage), features = Z.weights(step), Z.per_sample(left)
    while True:
        errors = problem.loss_gradient(Z.logits(features @ beta, Gamma))
        score_step, Gamma = Z.descend(errors, Gamma, step)
        # T V, in one pass over the data.
        if Z.filters:
            image = Z.data.times(weight * right + score_step @ beta.T)
        else:
            image = Z.data.times(weight * right) + score_step @ beta.T
        image += left @ ((1 - weight) * (right.T @ right) + shrinkage * (beta @ beta.T))
        Q, R = xp.linalg.qr(image)
        Q = xp.where(xp.linalg.diagonal(R) < 0, -Q, Q)  # the same signs on every backend
        # T'Q, in another.
        overlap, filtered = left.T @ Q, Z.data.transposed_times(Q)
        left, features = Q, filtered if Z.filters else Q
        right = right @ ((1 - weight) * overlap) + weight * filtered
        beta = overlap.T @ (shrinkage * beta) + features.T @ score_step
        yield Z.point(left, right, beta, Gamma)
