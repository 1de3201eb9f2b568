"""Which options of a solver are searched on a problem, on what scale and within which limits."""

import math
from dataclasses import dataclass
from typing import Any, TypeGuard

import msgspec

from stepbench.core.errors import InputError, Unsupported, explain
from stepbench.core.options import annotations_of, checked_kinds
from stepbench.core.solvers import STEP_NAMES, Range, Solver
from stepbench.measure.stepping import Trial

# These often name a step, but also a safeguard below 1 or a factor of growth above it.
_PERHAPS_STEPS = ("eta", "alpha", "rate")
_GUESSED_REACH = 100
_FARTHEST = math.log(1e12)  # beyond a range


@dataclass(frozen=True)
class Axis:
    """An option's values along a line, on which its range runs from 0 to 1.

    The scale is logarithmic. Below a finite limit it is that of value / (limit - value), which
    tells a momentum of 0.9 from one of 0.99.
    """

    least: float
    most: float
    low: float = 0.0
    high: float = math.inf
    is_whole: bool = False

    def place(self, value: Any) -> float:
        """NaN for what is not a number within the limits."""
        if not (is_number(value) and self.low < value < self.high):
            return math.nan
        first, last = self._scaled(self.least), self._scaled(self.most)
        return (self._scaled(value) - first) / (last - first)

    def value(self, place: float) -> float | None:
        """The shortest number at about that place; None beyond the limits."""
        first, last = self._scaled(self.least), self._scaled(self.most)
        if not first - _FARTHEST < (scaled := first + place * (last - first)) < last + _FARTHEST:
            return None
        exact = 1 / (math.exp(-scaled) + 1 / self._pole)
        if self.is_whole:
            return round(exact) if self.low < round(exact) < self.high else None
        rounded = (float(f"{exact:.{digits}g}") for digits in range(3, 16))
        return next((it for it in rounded if abs(self.place(it) - place) < 0.002), None)

    @property
    def _pole(self) -> float:
        return self.high if self.most < self.high and not self.is_whole else math.inf

    def _scaled(self, value: float) -> float:
        return math.log(value) - math.log1p(-value / self._pole)


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def ranges_of(solver: Solver) -> dict[str, Range]:
    """Those that it declares, or else one around its default step size."""
    if (declared := solver.declaration.tune) is not None:
        return dict(declared)
    defaults = solver.defaults
    # Beside a true step, even one that is fixed, an `alpha` is something else.
    names = [name for name in defaults if name in STEP_NAMES]
    for name in names or [name for name in defaults if name in _PERHAPS_STEPS][:1]:
        if is_number(default := defaults[name]) and 0 < default < math.inf:
            limits = _usual_limits(name, default, default)
            return {name: Range(default / _GUESSED_REACH, default * _GUESSED_REACH, None, limits)}
    return {}


def axis_of(trial: Trial, option: str, search: Range) -> Axis | None:
    """None where the range has no unit on this problem."""
    if (unit := _unit(trial, option, search)) is None:
        return None
    usual = (0.0, math.inf) if search.unit else _usual_limits(option, search.least, search.most)
    low, high, is_whole = _of_type(trial.solver, option)
    stated = search.limits or (usual if high == math.inf else (0.0, high))
    low, high = max(low, stated[0]), min(high, stated[1])
    if is_whole and high == math.inf:  # more inner sweeps always save iterations, without end
        high = search.most * unit + 0.5
    least, most = max(search.least * unit, low), min(search.most * unit, high)
    return Axis(least, most, low, high, is_whole) if least < most else None


def _usual_limits(option: str, least: float, most: float) -> tuple[float, float]:
    """Momenta, decays and safeguards break at 1, and so do factors of growth."""
    if option in STEP_NAMES or least == most == 1:
        return 0.0, math.inf
    return 1.0 if least >= 1 else 0.0, 1.0 if most <= 1 else math.inf


def _unit(trial: Trial, option: str, search: Range) -> float | None:
    try:
        unit = search.unit(trial.problem, trial.start) if search.unit else 1.0
        return float(unit) if unit is not None and 0 < unit < math.inf else None
    except (AttributeError, Unsupported):  # this problem does not offer what the unit asks for
        return None
    except Exception as error:
        raise InputError(
            f"the unit of {trial.solver.method}'s {option} failed on {trial.problem.name}: "
            f"{explain(error)}"
        ) from error


def _of_type(solver: Solver, option: str) -> tuple[float, float, bool]:
    """The open limits that the option's annotation sets, and whether it takes whole numbers."""
    if (kind := checked_kinds(solver.function).get(option)) is None:
        return 0.0, math.inf, annotations_of(solver.function).get(option) in (int, int | None)
    info = msgspec.inspect.type_info(kind)
    for member in getattr(info, "types", [info]):
        if isinstance(member, msgspec.inspect.IntType | msgspec.inspect.FloatType):
            is_whole = isinstance(member, msgspec.inspect.IntType)
            slack = 0.5 * is_whole  # so that a closed end is among the values
            lows = [0.0, member.gt, None if member.ge is None else member.ge - slack]
            highs = [math.inf, member.lt, None if member.le is None else member.le + slack]
            low = max(end for end in lows if end is not None)
            return low, min(end for end in highs if end is not None), is_whole
    raise InputError(f"{solver.method} declares a range for {option}, which takes no numbers")
