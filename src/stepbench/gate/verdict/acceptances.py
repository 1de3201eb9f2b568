"""Regressions that a change declares as intended."""

import math
import tomllib
from typing import Annotated

import msgspec

from stepbench.core.errors import InputError
from stepbench.gate.verdict.findings import Finding

FILE = "accepted-regressions.toml"


class Acceptance(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One case may get worse by up to `ratio`: in one metric, or else in any."""

    case: str
    ratio: Annotated[float, msgspec.Meta(gt=1)]
    reason: Annotated[str, msgspec.Meta(pattern=r"\S")]
    metric: str = ""


class _File(msgspec.Struct, forbid_unknown_fields=True):
    accept: list[Acceptance] = []


def added(base_text: str, head_text: str) -> list[Acceptance]:
    """The entries that the head's file has and the base's lacks. Older ones are spent."""
    try:
        spent = _parse(base_text)
    except InputError:  # they were never in force, and the head may be mending the file
        spent = []
    return [entry for entry in _parse(head_text) if entry not in spent]


def _parse(text: str) -> list[Acceptance]:
    try:
        return msgspec.convert(tomllib.loads(text), _File).accept
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{FILE}: {error}") from None


def apply(acceptances: list[Acceptance], findings: list[Finding]) -> None:
    """Mark the regressions that are covered as accepted."""
    for entry in sorted(acceptances, key=lambda entry: -entry.ratio):
        for finding in findings:
            named = entry.case == finding.case and entry.metric in ("", finding.metric)
            if not named or finding.verdict != "regression":
                continue
            if finding.ratio <= entry.ratio:
                finding.verdict, remark = "accepted", entry.reason
            else:
                remark = f"accepted only up to {entry.ratio:g}"
            finding.note = "; ".join(filter(None, [finding.note, remark]))


def suggestion(regressions: list[Finding]) -> str:
    """Entries that would accept these regressions, once each has a reason."""
    worst: dict[str, float] = {}
    for finding in regressions:
        worst[finding.case] = max(worst.get(finding.case, 1), finding.ratio, finding.high)
    return "\n\n".join(
        f"[[accept]]\ncase = {msgspec.json.encode(case).decode()}\n"
        f'ratio = {ratio if math.isinf(ratio) else math.floor(ratio * 100 + 1) / 100}\nreason = ""'
        for case, ratio in worst.items()
    )
