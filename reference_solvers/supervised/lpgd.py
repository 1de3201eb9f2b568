import math
from itertools import islice
from typing import Literal, TypeAlias

from numpy.random import Generator

from stepbench.core.points import Blocks
from stepbench.core.solvers import Range, declare
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.supervised import Supervised
from stepbench.reference_solvers.supervised.common import MODELS
from stepbench.reference_solvers.supervised.lifting import Lifting

Constants: TypeAlias = Literal["practical", "theory"]

_STEP_RANGE = Range(0.5, 1000, unit=lambda problem, start: Lifting(problem).safe_step)
# The steps to try beside the stable one, as shares of the longest.
_SHARES = (0.03, 0.15, 0.5)
# The iterations for each. In SMF-H the intercept swings for longer, before the codes take over.
_TRIAL_LENGTHS = {"smf-w": 20, "smf-h": 40}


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
        The step size of every iteration. If none is given, the run's message names the one taken.
    constants : {"practical", "theory"}
        `theory` is 1/L, for the L of the lifted problem. `practical` is 1.5/L, and at most
        1 / (2 max(xi, ridge)). Where the fit would crawl at that, it is the best of four
        steps in a trial of 20 iterations each (40 in SMF-H), which counts in the run's time.
    accuracy : float
        Bounds the projection's residuals, relative to its largest singular value.

    References
    ----------
    Lee, Lyu and Yao, "Exponentially Convergent Algorithms for Supervised Matrix Factorization",
    NeurIPS 2023.
    """
    Z = Lifting(problem)
    if step is None:
        step = Z.safe_step if constants == "theory" else _practical_step(problem, Z, x, accuracy)
        problem.remark(text=f"step={step!r}")
    yield from _iterates(problem, Z, x, step, accuracy)


def _iterates(problem: Supervised, Z: Lifting, x: Blocks, step: float, accuracy: float) -> Points:
    basis = None
    while True:
        x, basis = Z.update(x, problem.loss_gradient(Z.logits_at(x)), step, accuracy, basis)
        yield x


def _practical_step(problem: Supervised, Z: Lifting, x: Blocks, accuracy: float) -> float:
    """Above 2/L the classifier oscillates, which may cost much or, on separable data, nothing."""
    stable = min(1.5 * Z.safe_step, Z.longest_step)
    steps = [stable, *(share * Z.longest_step for share in _SHARES)]
    if stable > min(steps):  # fast enough, and unlike a longer step it leaves no oscillation
        return stable
    length = _TRIAL_LENGTHS[problem.model]

    def outcome(step: float) -> float:
        points = islice(_iterates(problem, Z, x, step, accuracy), length - 2, length)
        try:
            values = [float(problem.objective(point)) for point in points]
        except FloatingPointError:
            return math.inf
        return max(values) if math.isfinite(sum(values)) else math.inf  # the top of a swing

    problem.remark(text=f"tried {len(steps)} steps for {length} iterations each")
    return min(steps, key=outcome)


@declare(models=MODELS, tune={"step": _STEP_RANGE})
def lpgd_warm(
    problem: Supervised,
    x: Blocks,
    rng: Generator,
    *,
    step: Positive | None = None,
    constants: Constants = "practical",
) -> Points:
    """A faster variant of `lpgd`: its projection is one subspace iteration from the last point.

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
