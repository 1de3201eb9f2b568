import math
from typing import Any

import numpy as np
from numpy.random import Generator

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array
from stepbench.core.solvers import declare
from stepbench.kernels.lbfgs import noise_in
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.lasso.columns import Columns, Model

# The working set holds twice the nonzero weights, and at least so many.
_LEAST_CHOSEN = 100
_ARMIJO, _MOST_HALVINGS, _MOST_IDLE_STEPS = 1e-4, 50, 5
_FORCING = 0.1


@declare(needs=["prox"], models=["logistic"], epoch=1, tune={}, in_place=False)
def prox_newton(problem: Any, x: Array, rng: Generator) -> Points:
    """Proximal Newton steps on a working set, for logistic regression with `l1`.

    The set holds the nonzero weights, and the others whose slopes most exceed `l1`. In it,
    coordinate descent lowers the loss's quadratic model plus the penalty, and the step is halved
    until Armijo's condition holds. It stops when rounding leaves no step.

    References
    ----------
    Yuan, Ho and Lin, "An Improved GLMNET for L1-regularized Logistic Regression", JMLR 13, 2012.
    Johnson and Guestrin, "Blitz: A Principled Meta-Algorithm for Scaling Sparse Optimization", ICML
    2015. The rule for the set is ours.
    """
    if problem.nonconvex:
        raise Unsupported("needs a convex penalty")
    backend, xp, l1, ridge = problem.backend, problem.backend.xp, problem.l1, problem.ridge
    columns, signs = Columns(problem.data, backend, rng), xp.sign(problem.labels)
    weights, z = abs(problem.labels) / problem.components, backend.to_host(x)

    def evaluate(z: Array, margins: Array) -> tuple[float, Array]:
        """The objective, and the odds of each row's less likely class."""
        odds = xp.exp(-abs(margins))
        loss = weights @ (xp.log1p(odds) - xp.minimum(margins, 0.0))
        return float(loss) + float(l1 * abs(z).sum() + ridge / 2 * (z @ z)), odds

    margins = signs * (problem.data @ x) if z.any() else xp.zeros_like(signs)
    (value, odds), least, idle_steps = evaluate(z, margins), math.inf, 0
    while idle_steps < _MOST_IDLE_STEPS:
        shares = weights / (1 + odds)
        slopes = signs * xp.where(margins > 0, odds * shares, shares)
        gradient = ridge * z - backend.to_host(columns.transposed @ slopes)
        chosen, residual = _working_set(z, gradient, l1)
        if not residual > 0:
            return
        old, g = z[chosen], gradient[chosen]
        # The floor keeps the model bounded along rows that are fitted far too well, or too badly.
        curvatures = xp.maximum(odds, backend.epsilon) * shares / (1 + odds)
        model = Model(old, g, curvatures, l1, ridge, _FORCING * residual)
        new, image = columns.minimize(chosen, model)
        predicted = float(g @ (new - old) + l1 * (abs(new) - abs(old)).sum())
        before, noise, z, image = value, noise_in(value, backend), z.copy(), signs * image
        for halvings in range(_MOST_HALVINGS):
            step_size = 0.5**halvings
            z[chosen] = old + step_size * (new - old)
            value, odds = evaluate(z, moved := margins + step_size * image)
            if value <= before + _ARMIJO * step_size * predicted + noise:
                break
        else:
            return
        margins = moved
        yield backend.asarray(z)
        # Near the minimum the values drown in rounding, while the residual can still shrink.
        has_gained = value < before - noise or residual < least / 2
        least, idle_steps = (residual, 0) if has_gained else (least, idle_steps + 1)


def _working_set(z: Array, gradient: Array, l1: float) -> tuple[Array, float]:
    """Its indices in order, and the norm of the least subgradient within it."""
    excess = abs(gradient) - l1
    support = z != 0
    wanted = np.flatnonzero((excess > 0) & ~support)
    count = np.count_nonzero(support)
    if len(wanted) > (room := max(count, _LEAST_CHOSEN - count)):
        wanted = wanted[np.argpartition(excess[wanted], -room)[-room:]]
    held = gradient[support] + l1 * np.sign(z[support])
    residual = math.hypot(np.linalg.norm(held), np.linalg.norm(excess[wanted]))
    support[wanted] = True
    return np.flatnonzero(support), residual
