"""What a subclass that overrides `objective` can no longer take from its parent."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from stepbench.core.points import as_point
from stepbench.protocols.differences import other_slope, random_direction

# Through these a solver minimizes the parent's objective without calling anything.
_SHORTCUTS = {"model", "nonnegative_data", "run_loop"}
_DERIVATIVES = {
    *("gradient", "block", "component_gradient", "component_surrogate", "measure"),
    *("hessian", "hessian_product", "hessian_diagonal", "hessian_rows"),
    *("riemannian_gradient", "riemannian_hessian_product", "multipliers"),
}


def overrider(kind: type) -> type | None:
    """The class whose `objective` replaces another's."""
    own = [(base, vars(base).get("objective")) for base in kind.__mro__]
    owners = [base for base, f in own if f and not getattr(f, "__isabstractmethod__", False)]
    return owners[0] if len(owners) > 1 else None


@np.errstate(all="ignore")
def outdated(problem: Any) -> set[str]:
    """The inherited operations that describe another objective than the problem's own."""
    if (child := overrider(type(problem))) is None:
        return set()
    order, parent = type(problem).__mro__, super(child, problem)
    renewed = {name for base in order[: order.index(child) + 1] for name in vars(base)}
    start = as_point(problem.start(np.random.default_rng(0)))
    direction = random_direction(start)
    points = [as_point(problem.project(start + reach * direction)) for reach in (0, 0.05, 3)]

    def has_gradient(owner: Any) -> bool:
        with suppress(Exception):
            gradient = parent.gradient(x := points[1])  # type: ignore[attr-defined]
            slope = other_slope(lambda h: owner.objective(x + h * direction), gradient, direction)
            return slope is None
        return False

    with suppress(Exception):  # a parent may be a template, whose own objective raises
        theirs = map(parent.objective, points)  # type: ignore[attr-defined]
        if all(map(math.isclose, map(problem.objective, points), theirs)):
            return set()
    # A parent that differentiates `self.objective` follows the override.
    follows = has_gradient(problem) and not has_gradient(parent)
    return (_SHORTCUTS if follows else _SHORTCUTS | _DERIVATIVES) - renewed
