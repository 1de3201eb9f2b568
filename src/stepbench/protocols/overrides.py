"""What a subclass that overrides `objective`, `project` or `prox` can no longer inherit."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from stepbench.core.points import Point, as_point, norm
from stepbench.protocols.differences import other_slope, random_direction

# Through these a solver minimizes the parent's objective without calling anything.
_SHORTCUTS = {"model", "nonnegative_data", "run_loop"}
_GEOMETRY = {"measure", "block", "box", "linear_minimizer", "retract", "component_surrogate"}
_WITH_VALUES = {"value_and_gradient", "component_value_and_gradient"}
_DERIVATIVES = {
    *("gradient", "block", "component_gradient", "component_surrogate", "measure"),
    *("component_lipschitz", "effective_lipschitz"),
    *("hessian", "hessian_product", "hessian_diagonal", "hessian_rows"),
    *("riemannian_gradient", "riemannian_hessian_product", "multipliers"),
}


def _owners(kind: type, name: str) -> list[type]:
    own = [(base, vars(base).get(name)) for base in kind.__mro__]
    return [base for base, f in own if f and not getattr(f, "__isabstractmethod__", False)]


def overrider(kind: type) -> type | None:
    """The class whose `objective` replaces another's."""
    return owners[0] if len(owners := _owners(kind, "objective")) > 1 else None


def is_renewed(kind: type, name: str, since: type) -> bool:
    """Whether that attribute is defined by `since`, or by a class that overrides it."""
    return any(name in vars(base) for base in kind.__mro__[: kind.__mro__.index(since) + 1])


@np.errstate(all="ignore")
def outdated(problem: Any) -> dict[str, str]:
    """The inherited operations that describe another problem, each with what was overridden."""
    kind: type = type(problem)
    changes = []
    if child := overrider(kind):
        changes.append((child, "objective", _of_another_objective))
    for method, compare in (("project", _of_another_set), ("prox", _of_another_prox)):
        first_posed, (child, *_) = _owners(kind, "objective")[-1:], _owners(kind, method)
        if first_posed and kind.__mro__.index(child) < kind.__mro__.index(first_posed[0]):
            changes.append((child, method, compare))
    found: dict[str, str] = {}
    for child, method, compare in changes:
        start = as_point(problem.start(np.random.default_rng(0)))
        names = compare(problem, super(child, problem), start, random_direction(start))
        found |= {name: method for name in names if not is_renewed(kind, name, child)}
    return found


def _of_another_set(problem: Any, parent: Any, start: Point, direction: Point) -> set[str]:
    with suppress(Exception):
        points = [start + reach * direction for reach in (0.05, 3, -1e6)]
        if not any(norm(as_point(problem.project(x)) - parent.project(x)) for x in points):
            return set()
    return _SHORTCUTS | _GEOMETRY | ({"prox"} if problem.nonsmooth else set())


def _of_another_prox(problem: Any, parent: Any, start: Point, direction: Point) -> set[str]:
    return _SHORTCUTS | _GEOMETRY


def _of_another_objective(problem: Any, parent: Any, start: Point, direction: Point) -> set[str]:
    points = [as_point(problem.project(start + reach * direction)) for reach in (0, 0.05, 3)]

    def has_gradient(owner: Any) -> bool:
        with suppress(Exception):
            gradient = parent.gradient(x := points[1])
            slope = other_slope(lambda h: owner.objective(x + h * direction), gradient, direction)
            return slope is None
        return False

    with suppress(Exception):  # a parent may be a template, whose own objective raises
        theirs = map(parent.objective, points)
        if all(map(math.isclose, map(problem.objective, points), theirs)):
            return set()
    # A parent that differentiates `self.objective` follows the override.
    follows = has_gradient(problem) and not has_gradient(parent)
    return _SHORTCUTS | _WITH_VALUES | (set() if follows else _DERIVATIVES)
