import numpy as np
from numpy.random import Generator

from stepbench.core.points import Blocks
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.supervised import Supervised
from stepbench.reference_solvers.first_order.steps import trial_step
from stepbench.reference_solvers.supervised.common import MODELS
from stepbench.reference_solvers.supervised.lifting import Lifting


@declare(models=MODELS, tune={"step": Range(0.1, 1000, unit=trial_step)})
def lpgd(
    problem: Supervised,
    x: Blocks,
    rng: Generator,
    *,
    step: Positive | None = None,
    accuracy: Positive = 1e-8,
) -> Points:
    """Low-rank projected gradient descent on the lifted SMF problem.

    Z <- SVD_r(Z - step * gradient), for Z = W [H, beta] in SMF-W and H' [W', beta] in SMF-H, with a
    plain gradient step in Gamma. Z is never formed: the matrix to project is a multiple of the data
    plus one of rank r + k.

    Parameters
    ----------
    step : float, optional
        The step size. By default 1/L, for the L of the lifted problem.
    accuracy : float
        Bounds the projection's residuals, relative to its largest singular value.

    References
    ----------
    Lee, Lyu and Yao, "Exponentially Convergent Algorithms for Supervised Matrix Factorization",
    NeurIPS 2023.
    """
    Z, xp, basis = Lifting(problem, step), problem.backend.xp, None
    left, right, beta, Gamma = Z.factors(x)
    size, (rank, classes) = right.shape[0], beta.shape
    into_classifier = problem.backend.asarray(np.eye(size + classes, classes, -size))
    while True:
        logit_step, Gamma = Z.descend(Z.per_sample(left @ beta), Gamma)
        # The step leads to data_weight * [data, 0] + lefts @ rights'.
        lefts = xp.concat([left, Z.data.times(logit_step) if Z.filters else logit_step], axis=1)
        rights = xp.concat([(1 - Z.data_weight) * right, Z.shrinkage * beta.T])
        rights = xp.concat([rights, into_classifier], axis=1)
        left, rights, basis = Z.spectrum.truncate(
            lefts, rights, Z.data_weight, rank, accuracy, basis
        )
        right, beta = rights[:size, :], rights[size:, :].T
        del lefts  # with many features, each copy of W counts
        yield Z.point(left, right, beta, Gamma)


@declare(models=MODELS, tune={"step": Range(0.1, 1000, unit=trial_step)})
def lpgd_warm(
    problem: Supervised, x: Blocks, rng: Generator, *, step: Positive | None = None
) -> Points:
    """The fast variant of `lpgd`: its projection is one subspace iteration from the last point.

    With T the matrix that `lpgd` would project and Z = U V', the next Z is Q Q' T, for an
    orthonormal basis Q of T V. That takes two passes over the data and no eigenproblem.

    Parameters
    ----------
    step : float, optional
        The step size. By default 1/L, for the L of the lifted problem.

    References
    ----------
    Lee, Lyu and Yao, "Exponentially Convergent Algorithms for Supervised Matrix Factorization",
    NeurIPS 2023. The projection is ours.
    """
    Z, xp = Lifting(problem, step), problem.backend.xp
    left, right, beta, Gamma = Z.factors(x)
    weight, features = Z.data_weight, Z.per_sample(left)
    while True:
        logit_step, Gamma = Z.descend(features @ beta, Gamma)
        # T V, in one pass over the data.
        if Z.filters:
            image = Z.data.times(weight * right + logit_step @ beta.T)
        else:
            image = Z.data.times(weight * right) + logit_step @ beta.T
        image += left @ ((1 - weight) * (right.T @ right) + Z.shrinkage * (beta @ beta.T))
        Q, R = xp.linalg.qr(image)
        Q = xp.where(xp.linalg.diagonal(R) < 0, -Q, Q)  # the same signs on every backend
        # T'Q, in another.
        overlap, filtered = left.T @ Q, Z.data.transposed_times(Q)
        left, features = Q, filtered if Z.filters else Q
        right = right @ ((1 - weight) * overlap) + weight * filtered
        beta = overlap.T @ (Z.shrinkage * beta) + features.T @ logit_step
        yield Z.point(left, right, beta, Gamma)
