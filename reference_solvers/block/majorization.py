"""Block minimization, with or without a proximal term and a diminishing radius."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count, repeat
from typing import Any, Literal, TypeAlias

from numpy.random import Generator

from stepbench.core.points import Array, Blocks, norm
from stepbench.core.solvers import Range, declare
from stepbench.options import NonNegative, Positive
from stepbench.protocols.blocks import Blockwise
from stepbench.protocols.problem import Points
from stepbench.reference_solvers.block.cycle import require_factorization
from stepbench.reference_solvers.block.exact import solve_exactly
from stepbench.reference_solvers.block.inner import damped_sweeps, gradient_steps
from stepbench.reference_solvers.block.step import block_of

Inner: TypeAlias = Literal["accurate", "exact", "step", "sweeps"]
Schedule: TypeAlias = Literal["log", "power"]

_INNER: dict[str, Callable[..., Array]] = {
    "accurate": partial(gradient_steps, 30),
    "exact": solve_exactly,
    "step": partial(gradient_steps, 1),
    "sweeps": damped_sweeps,
}
# Defaults are fractions of what the start shows, so that units do not matter. On `nmf-flat` they
# come to about rho = 1 and radius = 3.
_RHO_PER_LIPSCHITZ = 0.01
_RADIUS_PER_START, _RADIUS_PER_FIT = 0.2, 0.6
_RHO_RANGE = Range(1e-6, 1, unit=lambda problem, start: problem.lipschitz(start))
_RADIUS_RANGE = Range(0.01, 5, unit=lambda problem, start: norm(start))


@declare(needs=["block", "prox"], epoch=1, in_place=False)
def bcd(problem: Blockwise, x: Blocks, rng: Generator, *, inner: Inner = "accurate") -> Points:
    """Block coordinate descent: minimize over each block in turn.

    U <- argmin f(U) over feasible U, with the other blocks held fixed.

    Parameters
    ----------
    inner : {"accurate", "exact", "step", "sweeps"}
        How a block is lowered: by 30 proximal gradient steps, to its minimum, by one step, or by
        the authors' five damped passes over the columns of a nonnegative least-squares block.

    References
    ----------
    Lyu and Li, "Block Majorization-Minimization with Diminishing Radius for Constrained Nonconvex
    Optimization".
    """
    yield from _minimize_blocks(problem, x, inner, 0.0, repeat(math.inf))


@declare(needs=["block", "prox"], epoch=1, in_place=False, tune={"rho": _RHO_RANGE})
def bmm(
    problem: Blockwise,
    x: Blocks,
    rng: Generator,
    *,
    inner: Inner = "accurate",
    rho: NonNegative | None = None,
) -> Points:
    """Block majorization-minimization: `bcd` with a proximal term.

    For each block in turn, U <- argmin f(U) + rho |U - U_old|^2 / 2 over feasible U.

    Parameters
    ----------
    inner : {"accurate", "exact", "step", "sweeps"}
        How a block is lowered: by 30 proximal gradient steps, to its minimum, by one step, or by
        the authors' five damped passes over the columns of a nonnegative least-squares block.
    rho : float, optional
        By default 1% of each block's first Lipschitz constant; with `sweeps`, at most 1.

    References
    ----------
    Lyu and Li, "Block Majorization-Minimization with Diminishing Radius for Constrained Nonconvex
    Optimization".
    """
    yield from _minimize_blocks(problem, x, inner, rho, repeat(math.inf))


@declare(needs=["block", "prox"], epoch=1, in_place=False, tune={"radius": _RADIUS_RANGE})
def bcd_dr(
    problem: Blockwise,
    x: Blocks,
    rng: Generator,
    *,
    inner: Inner = "accurate",
    radius: Positive | None = None,
    schedule: Schedule = "log",
    decay: NonNegative = 0.5,
) -> Points:
    """`bcd` within a diminishing radius.

    At iteration t, each block lowers f(U) over feasible U with |U - U_old| <= r_t, where r_t =
    radius / t^decay.

    Parameters
    ----------
    inner : {"accurate", "exact", "step", "sweeps"}
        How a block is lowered: by 30 proximal gradient steps, to its minimum, by one step, or by
        the authors' five damped passes over the columns of a nonnegative least-squares block.
    radius : float, optional
        By default 0.6 of a fitted block's norm, or a fifth of the start's if that is more.
    schedule : {"log", "power"}
        `log` also divides r_t by log(t + 1).
    decay : float
        How fast r_t falls.

    References
    ----------
    Lyu and Li, "Block Majorization-Minimization with Diminishing Radius for Constrained Nonconvex
    Optimization".
    """
    radii = _radii(radius or _default_radius(problem, x), schedule, decay)
    yield from _minimize_blocks(problem, x, inner, 0.0, radii)


@declare(needs=["block", "prox"], epoch=1, in_place=False, tune={"radius": _RADIUS_RANGE})
def bmm_dr(
    problem: Blockwise,
    x: Blocks,
    rng: Generator,
    *,
    inner: Inner = "accurate",
    rho: NonNegative | None = None,
    radius: Positive | None = None,
    schedule: Schedule = "log",
    decay: NonNegative = 0.5,
) -> Points:
    """`bmm` within the diminishing radius of `bcd-dr`.

    At iteration t, each block lowers f(U) + rho |U - U_old|^2 / 2 over feasible U with |U - U_old|
    <= r_t, where r_t = radius / t^decay.

    Parameters
    ----------
    inner : {"accurate", "exact", "step", "sweeps"}
        How a block is lowered: by 30 proximal gradient steps, to its minimum, by one step, or by
        the authors' five damped passes over the columns of a nonnegative least-squares block.
    rho : float, optional
        By default 1% of each block's first Lipschitz constant; with `sweeps`, at most 1.
    radius : float, optional
        By default 0.6 of a fitted block's norm, or a fifth of the start's if that is more.
    schedule : {"log", "power"}
        `log` also divides r_t by log(t + 1).
    decay : float
        How fast r_t falls.

    References
    ----------
    Lyu and Li, "Block Majorization-Minimization with Diminishing Radius for Constrained Nonconvex
    Optimization".
    """
    radii = _radii(radius or _default_radius(problem, x), schedule, decay)
    yield from _minimize_blocks(problem, x, inner, rho, radii)


def _default_radius(problem: Any, x: Blocks) -> float:
    at_start = max(float(norm(block)) for block in x)
    fitted = 3 * at_start  # a guess that errs on the side of moving
    if problem.offers("nonnegative_data"):  # balanced factors share the data's norm
        fitted = (2 * problem.trivial_objective) ** (0.5 / len(x))
    return max(_RADIUS_PER_START * at_start, _RADIUS_PER_FIT * fitted) or 1.0


def _radii(first: float, schedule: Schedule, decay: float) -> Iterator[float]:
    for t in count(1):
        yield first * t**-decay / (math.log(t + 1) if schedule == "log" else 1)


def _minimize_blocks(
    problem: Blockwise, x: Blocks, inner: Inner, rho: float | None, radii: Iterable[float]
) -> Points:
    if inner == "sweeps":
        require_factorization(problem)
    # The sweeps' step ignores rho, and is sure to descend only up to rho = 2.
    most = 1.0 if inner == "sweeps" else math.inf
    rhos = {} if rho is None else dict.fromkeys(range(len(x)), rho)
    for radius in radii:
        for index in range(len(x)):
            block = block_of(problem, x, index)
            if index not in rhos:
                rhos[index] = min(_RHO_PER_LIPSCHITZ * float(block.lipschitz), most)
            x = x.replace(index, _INNER[inner](problem, block, x[index], rhos[index], radius))
        yield x
