"""Tell from a plain function's parameters which kind of solver it is."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from stepbench.core.points import Point
from stepbench.core.solvers import Solver, black_box, from_function


@dataclass(frozen=True)
class Unbudgeted:
    """A black box made of `fit(problem)` or `fit(problem, seed)`, which starts and stops itself."""

    fit: Callable[..., Any]
    takes_seed: bool

    def __call__(self, problem: Any, start: Point, iterations: int, seed: int) -> Any:
        return self.fit(problem, seed) if self.takes_seed else self.fit(problem)


def as_black_box(function: object, options: dict[str, Any]) -> Solver | None:
    """The solver with these options, if the function returns its answer and yields nothing."""
    if not callable(function) or inspect.isgeneratorfunction(function):
        return None
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a compiled function may not say
        return None
    needed = [
        p.name
        for p in parameters
        if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        and (p.default is p.empty or p.name == "seed")
    ]
    if len(needed) >= 4 or [p.name for p in parameters[3:4]] == ["seed"]:
        return replace(black_box(function), options=options)
    if needed in (["problem"], ["problem", "seed"]):
        fit = Unbudgeted(partial(function, **options), takes_seed=len(needed) == 2)
        return black_box(fit, label=from_function(function).name)
    return None
