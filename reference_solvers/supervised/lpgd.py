from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Blocks
from stepbench.core.solvers import Range, declare
from stepbench.kernels.low_rank import Spectrum
from stepbench.kernels.matrices import Multiplier
from stepbench.kernels.projections import project_box
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.supervised import Supervised
from stepbench.reference_solvers.first_order.steps import trial_step
from stepbench.reference_solvers.supervised.common import MODELS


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

    Z <- SVD_r(Z - step * gradient), for Z = W [H, beta] in SMF-W and H' [W', beta] in SMF-H,
    with a plain gradient step in Gamma. The default step is 1/L. Lee, Lyu and Yao,
    "Exponentially Convergent Algorithms for Supervised Matrix Factorization", NeurIPS 2023.

    Z is never formed: the matrix to project is a multiple of the data plus one of rank r + k.
    `accuracy` bounds the projection's residuals, relative to its largest singular value.
    """
    spectrum, step = _set_up(problem, step)
    backend, xp, filters = problem.backend, problem.backend.xp, problem.model == "smf-w"
    data, auxiliary = spectrum.data.transposed(), problem.auxiliary
    pull, shrink = 2 * step * problem.xi, 1 - 2 * step * problem.ridge

    # Z = shared [own; beta']', so the classifier C is shared @ beta.
    shared, own = (x[0], x[1].T) if filters else (x[1].T, x[0])
    (beta, Gamma), size = x[2:], own.shape[0]
    rank, classes = beta.shape
    selector, basis = backend.asarray(np.eye(size + classes, classes, -size)), None

    def through_data(product: Callable[[Array], Array], thin: Array) -> Array:
        return product(thin) if filters else thin

    while True:
        logits = through_data(data.times, shared @ beta) + auxiliary @ Gamma
        errors = -step * problem.loss_gradient(logits)
        Gamma = project_box(xp, shrink * Gamma + auxiliary.T @ errors, *problem.bounds[3])
        shared, stacked, basis = spectrum.truncate(
            xp.concat([shared, through_data(data.transposed_times, errors)], axis=1),
            xp.concat([xp.concat([(1 - pull) * own, shrink * beta.T]), selector], axis=1),
            pull,
            rank,
            accuracy,
            basis,
        )
        own, beta = stacked[:size, :], stacked[size:, :].T
        yield Blocks([shared, own.T, beta, Gamma] if filters else [own, shared.T, beta, Gamma])


@declare(models=MODELS, tune={"step": Range(0.1, 1000, unit=trial_step)})
def lpgd_warm(
    problem: Supervised, x: Blocks, rng: Generator, *, step: Positive | None = None
) -> Points:
    """The fast variant of `lpgd`: its projection is one subspace iteration from the last point.

    With T the matrix that `lpgd` would project and Z = shared V', the next Z is Q Q' T, for an
    orthonormal basis Q of T V. That takes two passes over the data and no eigenproblem.
    """
    spectrum, step = _set_up(problem, step)
    xp, filters = problem.backend.xp, problem.model == "smf-w"
    data, auxiliary = spectrum.data, problem.auxiliary
    pull, shrink = 2 * step * problem.xi, 1 - 2 * step * problem.ridge
    shared, own = (x[0], x[1].T) if filters else (x[1].T, x[0])
    (beta, Gamma), features = x[2:], data.transposed_times(shared) if filters else shared
    while True:
        errors = -step * problem.loss_gradient(features @ beta + auxiliary @ Gamma)
        Gamma = project_box(xp, shrink * Gamma + auxiliary.T @ errors, *problem.bounds[3])
        pushed = errors @ beta.T
        image = data.times(pull * own + pushed) if filters else data.times(pull * own) + pushed
        image += shared @ ((1 - pull) * (own.T @ own) + shrink * (beta @ beta.T))
        basis, triangle = xp.linalg.qr(image)
        basis = xp.where(xp.linalg.diagonal(triangle) < 0, -basis, basis)  # signs are a whim
        overlap, filtered = shared.T @ basis, data.transposed_times(basis)
        shared, features = basis, filtered if filters else basis
        own = own @ ((1 - pull) * overlap) + pull * filtered
        beta = overlap.T @ (shrink * beta) + features.T @ errors
        yield Blocks([shared, own.T, beta, Gamma] if filters else [own, shared.T, beta, Gamma])


def _set_up(problem: Supervised, step: float | None) -> tuple[Spectrum, float]:
    """The data, turned so that the shared factor spans its columns, and the step."""
    if any(bounds != (None, None) for bounds in problem.bounds[:3]):
        raise Unsupported("cannot keep W, H or beta nonnegative or within other bounds")
    data, filters = Multiplier(problem.data), problem.model == "smf-w"
    spectrum = Spectrum(data.transposed() if filters else data, problem.backend)
    return spectrum, step or 1 / _lifted_lipschitz(problem, spectrum, filters)


def _lifted_lipschitz(problem: Supervised, spectrum: Spectrum, filters: bool) -> float:
    """max(2 xi, 2 ridge + alpha s), where s is the squared norm of (C, Gamma) -> logits."""
    auxiliary = problem.auxiliary
    if filters:
        reach = spectrum.squared_norm(extra_rows=auxiliary.T)
    elif auxiliary.shape[1]:
        reach = 1 + float(problem.backend.xp.linalg.eigvalsh(auxiliary.T @ auxiliary)[-1])
    else:
        reach = 1.0
    return max(2 * problem.xi, 2 * problem.ridge + problem.loss_curvature * reach)
