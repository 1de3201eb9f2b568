"""A solver: a generator function or a black box, with its options and its name."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from stepbench.core.bridge import Bridge
from stepbench.core.errors import InputError, unknown_name
from stepbench.core.options import parameters_of
from stepbench.core.points import Point

Epoch: TypeAlias = int | Literal["components"] | Callable[[Any, Mapping[str, Any]], int]
Function = TypeVar("Function", bound=Callable[..., Any])
#: Any positive number is valid for an option so named, so a range can be guessed.
STEP_NAMES = ("step", "step_size", "stepsize", "lr", "learning_rate")


class Range(NamedTuple):
    """Where tuning starts to look for an option. It moves past an end that wins.

    Parameters
    ----------
    least, most : float
        The ends, both positive.
    unit : callable, optional
        `unit(problem, start)` multiplies both, so that the range follows the problem's scale. It
        may return None for a problem on which the option has no effect.
    limits : (float, float), optional
        Every value tried lies strictly between these, whatever the unit, and within the option's
        type from `stepbench.options`. By default a range with no unit that lies on one side of 1
        stays there, unless it is that of a step size; and whole numbers do not pass `most`.

    Examples
    --------
    >>> import stepbench as sb
    >>> step = sb.Range(0.1, 10, unit=lambda problem, start: 1 / problem.lipschitz(start))
    >>> relaxation = sb.Range(0.8, 1.6, limits=(0, 2))
    """

    least: float
    most: float
    unit: Callable[[Any, Point], float | None] | None = None
    limits: tuple[float, float] | None = None


class Declaration(NamedTuple):
    """What `declare` was told."""

    needs: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    epoch: Epoch | None = None
    tune: Mapping[str, Range] | None = None
    in_place: bool = True
    batchable: bool = False


def declare(
    *,
    needs: Iterable[str] = (),
    models: Iterable[str] = (),
    epoch: Epoch | None = None,
    tune: Mapping[str, Range] | None = None,
    in_place: bool = True,
    batchable: bool = False,
) -> Callable[[Function], Function]:
    """Say, on a solver's function, what it needs and how it is run. All of it is optional.

    Parameters
    ----------
    needs : iterable of str
        Operations without which the run is `skipped` before it starts.
    models : iterable of str
        The only values of `problem.model` that it fits, such as "nmf".
    epoch : int, "components" or callable, optional
        Its iterations in one epoch of a finite sum: a number, one for each component, or
        `epoch(problem, options)`. The default budget is then whole epochs. Without it, that
        budget is spent by the visits or component gradients that the solver is counted.
    tune : dict of str to Range, optional
        What tuning searches; `{}` for nothing. Without it, only a step size is tuned.
    in_place : bool
        False promises never to write into a point that it has passed to the problem, which on
        a GPU can then know the point again without waiting for the device.
    batchable : bool
        It returns a `stepbench.protocols.batches.Batchable` on linear models, and may be asked
        for that in the study's own process.

    Returns
    -------
    callable
        A decorator, which returns the function itself.

    Examples
    --------
    >>> import stepbench as sb
    >>> @sb.declare(needs=["visit"], epoch="components", tune={"step": sb.Range(1e-3, 10)})
    ... def sgd(problem, x, rng, *, step=0.1):
    ...     while True:
    ...         x = x - step * problem.component_gradient(x, problem.visit())
    ...         yield x
    >>> sb.solve("rosenbrock", sgd).status
    'skipped'
    """
    if not (epoch in (None, "components") or callable(epoch) or (type(epoch) is int and epoch > 0)):
        raise InputError(f'wrong epoch={epoch!r}: give a count, "components" or a function')
    ranges = None if tune is None else {name: _range(name, it) for name, it in tune.items()}
    needs, models = ((v,) if isinstance(v, str) else tuple(v) for v in (needs, models))

    def attach(function: Function) -> Function:
        if isinstance(function, Solver):
            raise InputError("declare goes on the fit function, before black_box or with_callback")
        options = parameters_of(function)
        for name in ranges or {}:
            if name not in options:
                raise unknown_name("option to tune", name, options)
        declared: Any = function  # which may be an optimizer's class
        declared.declaration = Declaration(needs, models, epoch, ranges, in_place, batchable)
        return function

    return attach


def _range(option: str, given: Any) -> Range:
    try:
        least, most, unit, limits = found = Range(*given)
        low, high = limits or (0, math.inf)
        is_ordered = 0 < least < most < math.inf and 0 <= low < high
    except (TypeError, ValueError):
        raise InputError(f"wrong range of {option}: give stepbench.Range(least, most)") from None
    if not is_ordered:
        raise InputError(
            f"the range of {option} needs 0 < least < most < inf and rising limits from 0 on, "
            f"not {least}, {most} and {(low, high)}"
        )
    if not (unit is None or callable(unit)):
        raise InputError(f"the unit of {option} must be a function (problem, start), not {unit!r}")
    if unit is None and not low <= least < most <= high:
        raise InputError(f"the range of {option}, {least} to {most}, passes its limits {limits}")
    return found


@dataclass(frozen=True, eq=False, repr=False)
class Solver:
    """Made by `stepbench.solver`, `stepbench.black_box` and `stepbench.with_callback`.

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

    @property
    def defaults(self) -> dict[str, Any]:
        """Every option, as its function's signature gives it."""
        parameters = parameters_of(self.function, len(self.arguments))
        return {name: option.default for name, option in parameters.items()}

    @property
    def settings(self) -> dict[str, Any]:
        """Every option, with the defaults of those that are not set."""
        return self.defaults | dict(self.options)

    @property
    def declaration(self) -> Declaration:
        """What its function declares, also behind a `functools.partial`."""
        bare = getattr(self.function, "func", self.function)
        return getattr(self.function, "declaration", getattr(bare, "declaration", Declaration()))

    def require_options(self) -> None:
        """Refuse to run, untuned, with a step size that neither its author nor the user chose."""
        for name in (
            self.function.guessed(self.options) if isinstance(self.function, Bridge) else ()
        ):
            raise InputError(f"{self.method} needs the option {name!r}; give it, or have it tuned")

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

    Parameters
    ----------
    fit : callable
        `fit(problem, start, iterations, seed)` returns the point after that many iterations. It
        is called afresh for each checkpoint, and only that call is timed. Any further keyword
        parameters are options, which `stepbench.solver` sets.
    label : str, optional
        The name in results; by default the function's.
    in_epochs : bool
        Whether `iterations` counts passes over a finite sum, each worth a visit per component.

    Returns
    -------
    Solver

    Examples
    --------
    >>> import stepbench as sb
    >>> def fit(problem, x, iterations, seed):
    ...     for _ in range(iterations):
    ...         x = x - problem.gradient(x) / 4
    ...     return x
    >>> sb.solve("quartic", sb.black_box(fit), iterations=10).status
    'budget'
    """
    name = label or from_function(fit).name
    return Solver(fit, name, name, is_black_box=True, in_epochs=in_epochs)
