"""The columns that users add to a trace: a problem's kinds of call, and what a solver logs."""

from collections.abc import Container

from stepbench.core.status import KINDS, MEASURES
from stepbench.protocols.problem import Problem
from stepbench.results.record import Record

# Each becomes a column and a metric beside these.
_TAKEN = {
    *MEASURES,
    *Record.__annotations__,
    *(kind.removesuffix("s") for kind in KINDS),
    *("iteration", "iterations", "seconds", "time", "gap", "reference", "run", "on_grid", "folder"),
    *("reached", "value", "accuracy", "f_score", "relative_error", "exponent"),
    *("setting", "problem_label", "solver_label", "superseded", "settled", "remaining"),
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
            numbers[name] = float(None if isinstance(value, str) else value)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            kind = type(value).__name__
            raise TypeError(f"problem.log takes numbers, but {name} is a {kind}") from None
    return numbers
