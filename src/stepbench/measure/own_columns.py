"""The columns that users add to a trace: kinds of call, what a solver logs, and their metrics."""

import math
from collections.abc import Callable, Container, Mapping
from typing import Any, Literal, TypeAlias

from stepbench.core.errors import InputError, explain
from stepbench.core.options import checked
from stepbench.core.points import Point
from stepbench.core.status import KINDS, MEASURES, SCORES
from stepbench.measure.referee import is_finite
from stepbench.protocols.problem import Problem
from stepbench.results.record import Record

#: By name, functions `f(problem, x)` that give a number.
Metrics: TypeAlias = Mapping[str, Callable[[Any, Any], float]]
#: By name, which values are better.
Better: TypeAlias = Mapping[str, Literal["higher", "lower"]]

# A problem that has none of these leaves the name to the user's metrics.
_USUAL = (*SCORES, "relative_error")
# Each becomes a column and a metric beside these.
_TAKEN = {
    *MEASURES,
    *_USUAL,
    *Record.__annotations__,
    *(kind.removesuffix("s") for kind in KINDS),
    *("iteration", "iterations", "seconds", "time", "gap", "reference", "run", "on_grid", "folder"),
    *("reached", "value", "exponent", "host", "first_hit", "why_no_counts"),
    *("setting", "problem_label", "solver_label", "superseded", "settled", "remaining"),
    "unmeasured",
}


def is_free(name: str) -> bool:
    """Whether a column may have that name."""
    return name.isidentifier() and not name.startswith("_") and name not in _TAKEN


def logged(private: Problem, measures: Container[str] = ()) -> dict[str, float]:
    """The latest values that a solver gave to `log` of its copy of the problem.

    They are checked and read here, off the clock, so that a GPU's scalar costs the solver no wait.
    """
    numbers = {}
    for name, value in vars(private).get("_logged", {}).items():
        if not is_free(name) or name in private.kinds or name in measures:
            raise ValueError(f"problem.log cannot use the name {name!r}; try own_{name}")
        try:
            numbers[name] = _number(value)
        except (TypeError, ValueError):
            kind = type(value).__name__
            raise TypeError(f"problem.log takes numbers, but {name} is a {kind}") from None
    return numbers


def _number(value: Any) -> float:
    return float(None if isinstance(value, str) else value)  # type: ignore[arg-type]


def measured(
    metrics: Metrics, problem: Problem, point: Point, errors: dict[str, Exception]
) -> dict[str, float]:
    """The user's metrics at a host point. One that raises is NaN, and its first error is kept.

    That is no fault of the solver, so the run goes on.
    """
    values = dict.fromkeys(metrics, math.nan)
    for name, function in metrics.items() if is_finite(point) else ():
        try:
            values[name] = _number(function(problem, point.copy()))
        except Exception as error:
            errors.setdefault(name, error)
    return values


def complaints(errors: Mapping[str, Exception]) -> list[str]:
    return [f"the metric {name} failed: {explain(error)}" for name, error in errors.items()]


def check_metrics(metrics: Metrics, problem: Problem, start: Point) -> None:
    """Refuse, before any run, a name that is taken and a function that fails at the start."""
    if not (isinstance(metrics, Mapping) and all(map(callable, metrics.values()))):
        raise InputError('metrics maps names to functions f(problem, x), as in {"overlap": f}')
    taken = {*problem.kinds, *problem.verdict(start)} if metrics else set()
    for name in metrics:
        if not (isinstance(name, str) and name.isidentifier()):
            raise InputError(f"name the metric {name!r} with letters, digits and underscores")
        if name in taken or not (is_free(name) or name in _USUAL):
            raise InputError(f"the name {name!r} is taken on {problem.name}; try own_{name}")
    errors: dict[str, Exception] = {}
    measured(metrics, problem, start, errors)
    for name, error in errors.items():
        if not isinstance(error, ArithmeticError):  # a start may be special, as zero is
            raise InputError(
                f"the metric {name} must give a number for (problem, x), but at the start of "
                f"{problem.name}: {explain(error)}"
            ) from error


def directions(given: Better | None, problem: Problem | None = None) -> dict[str, str]:
    """Which values are better: what the problem's classes declare, and then what is `given`."""
    said = [vars(base).get("better") for base in type(problem).__mro__[::-1]]
    found: dict[str, str] = {}
    for ways in filter(None, [*said, given]):
        if not isinstance(ways, Mapping):
            raise InputError(f'write better as in {{"overlap": "higher"}}, and not as {ways!r}')
        for name, way in ways.items():
            if not (is_free(str(name)) or name in _USUAL):
                raise InputError(f"better is for your own numbers, and {name!r} is none")
            found[name] = checked(f"better[{name}]", way, Literal["higher", "lower"])
    return found
