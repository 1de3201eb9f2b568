"""Regressions that a change declares as intended."""

import math
import tomllib
from collections import Counter
from typing import Annotated

import msgspec

from stepbench.core.errors import InputError
from stepbench.gate.verdict.findings import Finding

FILE = "accepted-regressions.toml"


class Acceptance(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One case may get worse by up to `ratio`: in one metric, or else in any.

    With no ratio, or an infinite one, it may be removed or no longer comparable.
    """

    case: str
    reason: Annotated[str, msgspec.Meta(pattern=r"\S")]
    ratio: Annotated[float, msgspec.Meta(gt=1)] | None = None
    metric: str = ""

    @property
    def terms(self) -> tuple[str, str, float | None]:
        """What it is known by, so that to reword its reason does not renew it."""
        return self.case, self.metric, self.ratio

    def names(self, finding: Finding) -> bool:
        return self.case == finding.case and self.metric in ("", finding.metric)


class _File(msgspec.Struct, forbid_unknown_fields=True):
    accept: list[Acceptance] = []


def added(base_text: str, head_text: str) -> list[Acceptance]:
    """The entries that the head's file has beyond the base's. Older ones are spent."""
    try:
        spent = Counter(entry.terms for entry in _parse(base_text))
    except InputError:  # they were never in force, and the head may be mending the file
        spent = Counter()
    entries = []
    for entry in _parse(head_text):
        spent[entry.terms] -= 1
        if spent[entry.terms] < 0:
            entries.append(entry)
    return entries


def _parse(text: str) -> list[Acceptance]:
    try:
        return msgspec.convert(tomllib.loads(text), _File).accept
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{FILE}: {error}") from None


def apply(acceptances: list[Acceptance], findings: list[Finding]) -> None:
    """Mark the regressions that are covered as accepted, and excuse the losses that are."""
    for entry in sorted(acceptances, key=lambda entry: -(entry.ratio or 0)):
        for finding in filter(entry.names, findings):
            if finding.can_be_excused and entry.ratio in (None, math.inf):
                finding.excuse = entry.reason
            if not entry.ratio or finding.verdict not in ("regression", "inconclusive"):
                continue
            if (finding.ratio if finding.verdict == "regression" else finding.high) <= entry.ratio:
                finding.verdict, remark = "accepted", entry.reason
            else:
                remark = f"accepted only up to {entry.ratio:g}"
            finding.add_note(remark)


def excuse_known_failures(head_text: str, findings: list[Finding]) -> None:
    """A failure that was accepted once goes on in later commits, which are not to blame."""
    apply(_parse(head_text), [finding for finding in findings if finding.verdict == "failing"])


def suggestion(findings: list[Finding]) -> str:
    """Entries that would accept these regressions and losses, once each has a reason."""
    return "\n\n".join(map(_entry, findings))


def _entry(finding: Finding) -> str:
    lines = [f"{key} = {_quoted(getattr(finding, key))}" for key in ("case", "metric")]
    if not finding.is_lost:
        ratio = max(finding.ratio, finding.high)
        lines.append(f"ratio = {ratio if math.isinf(ratio) else math.floor(ratio * 100 + 1) / 100}")
    return "\n".join(["[[accept]]", *lines, 'reason = ""'])


def _quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()
