"""What a claim is, and the one rule that turns its checks into a verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from stepbench.claims.lab import Lab


class Check(NamedTuple):
    """The criterion, applied to one case.

    Attributes
    ----------
    case : a clause that completes "holds when".
    passed : None for a case outside the claim, which is shown and not judged.
    part : names one half of a claim that says two things.
    """

    case: str
    measured: str
    passed: bool | None
    part: str = ""


@dataclass(frozen=True, kw_only=True)
class Claim:
    """The prose is Markdown, and states no result: those come from `judge` alone.

    Attributes
    ----------
    statement : what the source says, and no more.
    source : the talk and its slides.
    untested : the parts that cannot be tested fairly, each with the reason.
    measure : runs the study. Its frame, the evidence, is all that `judge` and `draw` see.
    """

    statement: str
    source: str
    study: str
    criterion: str
    untested: Mapping[str, str] = field(default_factory=dict)
    remark: str = ""
    measure: Callable[[Lab], pd.DataFrame]
    judge: Callable[[pd.DataFrame], Iterable[Check]]
    draw: Callable[[pd.DataFrame], Figure]


def verdicts(checks: Iterable[Check]) -> dict[str, str]:
    """Per part: it holds if every judged case passes, and does not show if none does."""
    parts: dict[str, list[Check]] = {}
    for check in checks:
        if check.passed is not None:
            parts.setdefault(check.part, []).append(check)
    return {part: _verdict(judged) for part, judged in parts.items()}


def _verdict(checks: list[Check]) -> str:
    passing, failing = (
        ", or ".join(check.case for check in checks if check.passed == passed)
        for passed in (True, False)
    )
    if passing and failing:
        return f"holds when {passing}, and does not show when {failing}"
    return "holds" if passing else "does not show"
