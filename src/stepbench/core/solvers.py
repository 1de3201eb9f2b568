"""A solver: a generator function or a black box, with its options and its name."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from stepbench.core.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Solver:
    """Made by `stepbench.solver` and `stepbench.black_box`.

    Attributes
    ----------
    method : the name without options, shared by all points of a grid.
    name : the name in results.
    grid : for a point of a grid, the name without the options that vary, which tuning chooses.
    """

    function: Callable[..., Any]
    method: str
    name: str
    options: Mapping[str, Any] = field(default_factory=dict)
    is_black_box: bool = False
    in_epochs: bool = False
    grid: str = ""

    @property
    def arguments(self) -> tuple[str, ...]:
        """What the driver passes to the function, before the options."""
        if self.is_black_box:
            return ("problem", "start", "iterations", "seed")
        return ("problem", "x", "rng")

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the options, the code and the user's modules that the code imports."""
        from stepbench.core.fingerprints import code_fingerprint

        return code_fingerprint(
            (self.function, sorted(self.options.items()), self.is_black_box, self.in_epochs)
        )

    def __repr__(self) -> str:
        return f"<solver {self.name}>"


def from_function(function: Callable[..., Any]) -> Solver:
    """A solver with no options set, named after the function."""
    if not callable(function):
        raise InputError(f"a solver is a name or a function, not {type(function).__name__}")
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return Solver(function, name, name)


def black_box(
    fit: Callable[..., Any], *, label: str | None = None, in_epochs: bool = False
) -> Solver:
    """Wrap a solver that cannot be stepped.

    `fit(problem, start, iterations, seed)` returns the point after that many iterations. It
    is called afresh for each checkpoint, and only that call is timed. Any further keyword
    parameters are options, which `stepbench.solver` sets. With `in_epochs`, `iterations` counts
    passes over a finite sum, each worth one visit per component.
    """
    name = label or from_function(fit).name
    return Solver(fit, name, name, is_black_box=True, in_epochs=in_epochs)
