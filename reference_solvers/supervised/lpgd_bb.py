from numpy.random import Generator

from stepbench.core.points import Blocks, inner
from stepbench.core.solvers import declare
from stepbench.kernels.lbfgs import noise_in
from stepbench.options import Positive
from stepbench.protocols.problem import Points
from stepbench.protocols.supervised import Supervised
from stepbench.reference_solvers.supervised.common import MODELS
from stepbench.reference_solvers.supervised.lifting import Lifting

# A step that raises the objective is divided by so much.
_BACKTRACK = 4


@declare(models=MODELS, tune={})
def lpgd_bb(problem: Supervised, x: Blocks, rng: Generator, *, accuracy: Positive = 1e-8) -> Points:
    """The update of `lpgd`, with Barzilai and Borwein's step and backtracking.

    Each step is one over the curvature along the last move, between 1/L and
    1 / (2 max(xi, ridge)), and is shortened until the objective falls. A shortened step costs
    another projection, within the same iteration.

    Parameters
    ----------
    accuracy : float
        Bounds the projection's residuals, relative to its largest singular value.

    References
    ----------
    Lee, Lyu and Yao, "Exponentially Convergent Algorithms for Supervised Matrix Factorization",
    NeurIPS 2023.
    Barzilai and Borwein, "Two-Point Step Size Gradient Methods", IMA J. Numer. Anal. 8(1), 1988.
    Their combination is ours.
    """
    Z, basis = Lifting(problem), None
    shortest, step = Z.safe_step, (longest := Z.longest_step)
    value, logits = problem.objective(x), Z.logits_at(x)
    errors = problem.loss_gradient(logits)
    while True:
        new, basis = Z.update(x, errors, step, accuracy, basis)
        if not (fall := value - (lower := problem.objective(new))) > 0 and step > shortest:
            step = max(step / _BACKTRACK, shortest)
            del new  # with many features, each copy of W counts
            continue
        new_errors = problem.loss_gradient(new_logits := Z.logits_at(new))
        fit, classifier = Z.squared_moves(x, new)
        curvature = float(inner(new_logits - logits, new_errors - errors))
        curvature += 2 * (problem.xi * fit + problem.ridge * classifier)
        # Once rounding hides the fall, nothing would show that a long step is too long.
        is_seen = curvature > 0 and fall > noise_in(value, problem.backend)
        step = min(max((fit + classifier) / curvature, shortest), longest) if is_seen else shortest
        x, value, logits, errors = new, lower, new_logits, new_errors
        yield x
