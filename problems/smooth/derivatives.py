"""Compare a user's derivatives with finite differences."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from stepbench.core.errors import InputError
from stepbench.core.points import Array
from stepbench.problems.smooth.callables import Callables, CurvedCallables

# Variables beyond these are covered by one random direction.
_MOST_VARIABLES = 30
# No step is a simple multiple of another, or rounded values could agree by chance.
_STEPS = (0.97e-5, 1.13e-6, 1.07e-4, 0.89e-7, 1.01e-3, 1.09e-8, 0.83e-10, 1.03e-12)
_AGREEMENT = 1e-3


@np.errstate(all="ignore")
def check_derivatives(problem: Callables) -> None:
    """Refuse a gradient or Hessian that is wrong near the start.

    The start itself is often special: errors vanish at 0, and kinks lie there.
    """
    rng, start = np.random.default_rng(0), problem.first_point
    scale = np.where(start != 0, np.abs(start), 1.0)
    lower, upper = problem.box if problem.offers("box") else (-np.inf, np.inf)
    low, high = np.maximum(start - scale / 10, lower), np.minimum(start + scale / 10, upper)
    x, room = low + rng.uniform(0.55, 0.9, start.size) * (high - low), 5 * (high - low)
    try:
        for name, where, claimed, measured in _disagreements(problem, x, room, rng):
            place = np.array2string(x, precision=4, threshold=6, max_line_width=200)
            raise InputError(
                f"the {name} is wrong: at x = {place}, {where} is {claimed:.6g}, but finite "
                f"differences give {measured:.6g}; check=False skips this check"
            )
    except InputError:
        raise
    except Exception:  # a function that fails is no wrong derivative: its runs report the cause
        return


def _disagreements(
    problem: Callables, x: Array, room: Array, rng: np.random.Generator
) -> Iterator[tuple[str, str, float, float]]:
    gradient = problem.gradient(x)
    for where, direction, length in _directions(room, rng):
        claimed = float(gradient @ direction)
        if (measured := _other_slope(problem.objective, x, direction, length, claimed)) is not None:
            yield "gradient", where, claimed, measured
    if not isinstance(problem, CurvedCallables):
        return
    for where, direction, length in _directions(room, rng):
        weights = rng.standard_normal(x.size) / np.where(gradient != 0, np.abs(gradient), 1.0)
        claimed = float(weights @ problem.hessian_product(x, direction))
        mixed = partial(lambda weights, y: weights @ problem.gradient(y), weights)
        if (measured := _other_slope(mixed, x, direction, length, claimed)) is not None:
            yield "hessian", f"a weighted sum of {where.replace('entry', 'row')}", claimed, measured


def _directions(room: Array, rng: np.random.Generator) -> Iterator[tuple[str, Array, float]]:
    """A name, a direction, and the length on which x varies along it."""
    free = np.flatnonzero(room)
    for index in np.sort(rng.permutation(free)[:_MOST_VARIABLES]):
        yield f"entry {index}", np.eye(1, room.size, index)[0], float(room[index])
    if free.size > _MOST_VARIABLES:
        yield "its product with a random vector", room * rng.uniform(-1, 1, room.size), 1.0


def _other_slope(
    function: Callable[[Array], float], x: Array, direction: Array, length: float, claimed: float
) -> float | None:
    """A slope on which two step sizes agree, provided that none supports the claim."""
    slopes = {}
    for relative in _STEPS:
        step = relative * length
        ahead, behind = (function(x + side * step * direction) for side in (1, -1))
        slope = (ahead - behind) / (2 * step)
        rounding = 4 * np.spacing(abs(ahead) + abs(behind)) / step
        if abs(slope - claimed) <= _AGREEMENT * abs(claimed):
            return None
        if abs(slope - claimed) > 10 * rounding:
            slopes[relative] = slope
    # Equal values at short steps may be rounding inside the function, so zero needs long ones.
    ordered = [slopes[step] for step in sorted(slopes, reverse=True) if slopes[step] or step > 1e-5]
    for coarse, fine in pairwise(ordered):
        if abs(coarse - fine) < 1e-3 * abs(fine - claimed):
            return fine
    return None
