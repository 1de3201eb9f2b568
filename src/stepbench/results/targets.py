"""What a run must reach: a gap, or a level of any measure, which needs no reference."""

from __future__ import annotations

import math
import re
from collections.abc import Container
from typing import NamedTuple, TypeAlias

import pandas as pd

from stepbench.core.errors import InputError, unknown_name
from stepbench.core.status import FEASIBLE, MEASURES, SCORES

_FORM = re.compile(r"\s*(?:(\w+)\s*(<=|>=|=))?\s*(\S+)\s*")


class Target(NamedTuple):
    """`measure` is at most `value`, or at least that if `rising`."""

    measure: str
    value: float
    rising: bool = False

    @staticmethod
    def parse(given: TargetLike, higher: Container[str] = SCORES) -> Target | None:
        """From a gap, or text such as `objective=58400`, `accuracy=0.9` or `overlap>=0.99`.

        `=` means at least for the measures in `higher`, and else at most.
        None stays None, and stands for each problem's own gap.
        """
        if given is None or isinstance(given, Target):
            return given
        found = _FORM.fullmatch(str(given))
        measure, sign, text = found.groups() if found else (None, None, "")
        measure = measure or "gap"
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value) or (measure == "gap" and (value < 0 or sign == ">=")):
            raise InputError(
                f"wrong target={given!r}: give a gap of 0 or more, such as 0.01, or a level such "
                "as objective=58400 or accuracy=0.9"
            )
        return Target(measure, value, sign == ">=" or (sign == "=" and measure in higher))

    def __str__(self) -> str:
        usual = self.measure in (SCORES if self.rising else ("gap", "relative_error", *MEASURES))
        return f"{self.measure}{'=' if usual else '>=' if self.rising else '<='}{self.value:.12g}"


TargetLike: TypeAlias = Target | float | str | None


def is_met(
    target: Target | None, runs: pd.DataFrame, traces: pd.DataFrame, gaps: pd.Series
) -> pd.Series:
    """For each checkpoint, whether it is feasible and meets the target."""
    if target is None:
        met = gaps <= runs.target.to_numpy()[traces.run]
    elif target.measure == "gap":
        met = gaps <= target.value
    elif target.measure not in traces:
        raise unknown_name("measure", target.measure, traces.columns.drop("run"))
    else:
        values = traces[target.measure]
        met = values >= target.value if target.rising else values <= target.value
    return met & (traces.infeasibility <= FEASIBLE)


def is_in_doubt(target: Target | None, runs: pd.DataFrame, finest: pd.Series) -> pd.Series:
    """For each run, whether this is finer than the `finest` gap that its reference supports."""
    if target and target.measure != "gap":
        return pd.Series(False, runs.index)
    return finest > (runs.target if target is None else target.value)
