import math
from collections.abc import Generator as Yields
from contextlib import suppress
from typing import Any

from numpy.random import Generator

from stepbench.core.errors import Unsupported
from stepbench.core.points import Blocks, Point, norm
from stepbench.core.solvers import declare
from stepbench.kernels.lbfgs import lbfgs, noise_in, nudged
from stepbench.kernels.spaces import space_of
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.automatic.choices import specialists, without_values
from stepbench.reference_solvers.automatic.methods import Finite
from stepbench.reference_solvers.block.own_threads import on_own_threads

# A method is dropped once so many looks at the objective, so many iterations apart, show no gain.
_IDLE_LOOKS, _LOOK_EVERY = 2, 10
# An escape has so many steps to get so many times the rounding below the point that it left.
_ESCAPE_STEPS, _CLEARLY = 50, 10


@declare(epoch=1, tune={}, in_place=False)
def auto(problem: Any, x: Point, rng: Generator) -> Points:
    """The strongest method that we have for what the problem offers. The run's message names it.

    Specialists go first, each for as long as it gains: `hals-extrapolated` on a factorization,
    `lanczos` on an eigenspace, `als-relaxed` on a completion, `rgd-bb` on a manifold, `miso-mu` on
    a linear model with a strong ridge, `prox-newton` on one with `l1`, and a Newton method where
    there is a Hessian and no constraint. On large data it begins with samples, compressed copies
    and float32. L-BFGS, projected, proximal or retracted, takes over from there, and runs alone on
    any other problem. Where that ends, it tries again from a point nearby, in case of a saddle, and
    stops if that is no better. Every point is feasible. On a finite sum, an iteration is a whole
    pass or several.

    References
    ----------
    Liu and Nocedal, "On the Limited Memory BFGS Method for Large Scale Optimization", Math.
    Programming 45, 1989. The specialists cite their own.
    """
    if not problem.offers("objective"):
        name, method = without_values(problem)
        problem.remark(text=f"used {name}")
        yield from method(problem, x, rng)
    else:
        yield from _in_turn(problem, x, rng)


@on_own_threads
def _in_turn(problem: Any, x: Point, rng: Generator) -> Points:
    word, start = "used", x
    for name, method in specialists(problem, x):
        problem.remark(text=f"{word} {name}")
        points, is_finite = method(problem, x, rng), isinstance(method, Finite)
        x, word = (yield from _while_it_gains(problem, x, points, is_finite)), "then"
    problem.remark(text=f"{word} L-BFGS")
    for iterate in lbfgs(problem, x):
        yield (x := iterate.x)
    yield from _escape(problem, x, start, rng)


def _while_it_gains(
    problem: Any, x: Point, points: Points, is_finite: bool
) -> Yields[Point, None, Point]:
    """Yield the points while their value or their residual falls. Returns the one to go on from."""
    best, least_norm, idle_looks = x, math.inf, 0
    least: float | None = None  # left until the first look: a short run would feel its cost
    with suppress(Unsupported, FloatingPointError):  # the next method may cope
        for n, x in enumerate(points, 1):
            yield x
            if is_finite or n % _LOOK_EVERY:
                continue
            least = problem.objective(best) if least is None else least
            value = problem.objective(x := _copy(problem, x))
            if value < least - noise_in(least, problem.backend):
                best, least, least_norm, idle_looks = x, value, math.inf, 0
            elif (grad_norm := _residual_norm(problem, x)) < least_norm / 2:
                least_norm, idle_looks = grad_norm, 0
            elif (idle_looks := idle_looks + 1) == _IDLE_LOOKS:
                break
    least = problem.objective(best) if least is None else least
    if problem.objective(x := _copy(problem, x)) <= least + noise_in(least, problem.backend):
        return x
    yield best
    return best


def _escape(problem: Any, x: Point, start: Point, rng: Generator) -> Points:
    """Start again nearby. Until that leads lower, the point to yield is still x."""
    escaped = True
    with suppress(FloatingPointError):  # the objective's domain may end here
        while escaped:
            escaped, value = False, problem.objective(x)
            for n, iterate in enumerate(lbfgs(problem, nudged(problem, x, start, rng))):
                escaped = escaped or iterate.value < value - _CLEARLY * iterate.noise
                if not escaped and n == _ESCAPE_STEPS:
                    return
                yield (x := iterate.x if escaped else x)


def _residual_norm(problem: Any, x: Point) -> float:
    return float(norm(space_of(problem, x).residual(x).vector))


def _copy(problem: Any, x: Point) -> Point:
    """Some methods go on to write into the points that they yield."""
    return x.copy() if isinstance(x, Blocks) else problem.backend.xp.asarray(x, copy=True)
