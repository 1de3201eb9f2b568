import math
from collections.abc import Callable, Sequence
from typing import Any

from numpy.random import Generator

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array
from stepbench.core.solvers import declare
from stepbench.protocols.batches import Batchable
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import LinearSum
from stepbench.reference_solvers.sampling.compiled.dual import DualAscent

_on_linear_models = declare(needs=("run_loop",), epoch="components", in_place=False, batchable=True)


@_on_linear_models
def miso_mu(problem: LinearSum, x: Array, rng: Generator) -> Points:
    """MISO with lower-bound surrogates, for linear models with a ridge.

    It keeps one number s_i per row, with x = -sum(s_i a_i) / (M ridge) from a zero start. A visit
    sets s_i <- s_i + t (loss'(a_i'x) - s_i), with t = 1 / (1 + h |a_i|^2 / (M ridge)), where h
    bounds the loss's curvature between the two derivatives. So the dual objective never falls, and
    well-fitted rows take long steps. Any other start decays by the same factors 1 - t.

    References
    ----------
    Mairal, "Incremental Majorization-Minimization Optimization with Application to Large-Scale
    Machine Learning", SIAM J. Optim. 25(2), 2015. The rule for t is ours.
    """
    return _batchable(_miso_mu, problem, x)


def _miso_mu(problem: LinearSum, starts: Array, settings: Sequence[None]) -> Points:
    dual = DualAscent(problem, starts, problem.ridge)
    while True:
        yield dual.advance(problem.visits())


@_on_linear_models
def miso_mu_extrapolated(problem: LinearSum, x: Array, rng: Generator) -> Points:
    """`miso-mu` for a weak ridge and more samples than features: Catalyst, with restarts.

    Each epoch runs `miso-mu` on f + kappa |x - y|^2 / 2, with ridge + kappa = L / M for the mean
    curvature bound L. Then y moves to x plus momentum, which is dropped when it points uphill.
    Where the ridge is that large already, this is `miso-mu`.

    References
    ----------
    Lin, Mairal and Harchaoui, "A Universal Catalyst for First-Order Optimization", NeurIPS 2015.
    """
    return _batchable(_extrapolated, problem, x)


def _extrapolated(problem: LinearSum, starts: Array, settings: Sequence[None]) -> Points:
    return catalyst(problem, starts, problem.visits, problem.mean_component_lipschitz)


def catalyst(problem: LinearSum, x: Array, draw: Callable[[], Array], curvature: float) -> Points:
    """`miso-mu-extrapolated` from each row of x, with that L: the points after each draw."""
    xp, epoch = problem.backend.xp, problem.components
    convexity = max(problem.ridge, (curvature - problem.ridge) / epoch)
    dual, root = DualAscent(problem, x, convexity), math.sqrt(problem.ridge / convexity)
    momentum = (1 - root) / (1 + root)
    centre, previous, left_in_epoch = x, x, epoch if convexity > problem.ridge else math.inf
    while True:
        visits = draw()
        while len(visits):
            if not left_in_epoch:
                step = x - previous
                uphill = xp.sum((centre - x) * step, axis=1, keepdims=True) > 0
                previous, ahead = xp.asarray(x, copy=True), xp.where(uphill, x, x + momentum * step)
                dual.shift_centre(ahead - centre)
                centre, left_in_epoch = ahead, epoch
            count = int(min(left_in_epoch, len(visits)))
            x = dual.advance(visits[:count])
            visits, left_in_epoch = visits[count:], left_in_epoch - count
        yield x


def _batchable(
    together: Callable[[Any, Array, Any], Points], problem: LinearSum, x: Array
) -> Points:
    if not problem.ridge or problem.nonconvex:
        raise Unsupported("needs a linear model whose only penalty is a positive ridge")
    return Batchable(together, problem, x, entries=2 * problem.row_count + 8 * x.size)
