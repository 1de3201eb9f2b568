"""What the gate found. These classes are also the layout of its JSON report."""

import math
from typing import Literal, TypeAlias

from msgspec import Struct

Verdict: TypeAlias = Literal[
    "regression",
    "accepted",
    "improvement",
    "unchanged",
    "inconclusive",
    "traded",
    "changed",
    "unbuilt",
    "not comparable",
    "new",
    "removed",
    "fixed",
    "failing",
    "skipped",
    "refused",
]
#: The verdicts that rest on measurements of both commits.
COMPARED = (
    "regression",
    "accepted",
    "improvement",
    "unchanged",
    "inconclusive",
    "traded",
    "changed",
)
#: The verdicts behind which a regression could hide. Each fails the gate unless it has an excuse.
LOST = ("unbuilt", "removed", "not comparable", "failing", "refused")
#: The case of a finding on a whole commit.
EVERY_CASE = "*"
#: By the overall verdict.
EXIT_STATUS = {
    "no regression": 0,
    "regression": 1,
    "cases were lost": 1,
    "nothing was measured": 2,
    "nothing was compared": 2,
    "inconclusive": 3,
}


class Finding(Struct):
    """One metric of one case, or with the metric `run`, the case as a whole.

    `ratio` is head over base, and infinite for a failure. `low` and `high` bound it, over
    `samples` seeds or rounds.
    """

    case: str
    metric: str
    verdict: Verdict
    base: float = math.nan
    head: float = math.nan
    ratio: float = math.nan
    low: float = math.nan
    high: float = math.nan
    samples: int = 0
    note: str = ""
    detail: str = ""
    command: str = ""
    #: Why it passes although it was not compared.
    excuse: str = ""

    @property
    def is_lost(self) -> bool:
        return self.verdict in LOST and not self.excuse

    @property
    def can_be_excused(self) -> bool:
        return self.is_lost and self.verdict != "refused"

    def add_note(self, remark: str) -> None:
        self.note = "; ".join(filter(None, [self.note, remark]))


class MicroBenchmark(Struct):
    """A result of pytest-benchmark, in seconds."""

    name: str
    median: float
    q1: float
    q3: float
    rounds: int


class Report(Struct):
    """`verdict` is one of `EXIT_STATUS`."""

    verdict: str
    base: str
    head: str
    reason: str = ""
    detail: str = ""
    findings: list[Finding] = []
    notes: list[str] = []
    micro: list[MicroBenchmark] = []

    def having(self, *verdicts: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict in verdicts]


def conclude(findings: list[Finding], may_all_be_new: bool = False) -> tuple[str, str]:
    """The overall verdict, and its reason."""

    def cases(*verdicts: str) -> int:
        return len({finding.case for finding in findings if finding.verdict in verdicts})

    compared, in_all = cases(*COMPARED), len({finding.case for finding in findings} - {EVERY_CASE})
    of_all = f"{compared} of {in_all} cases were compared"
    lost = [finding for finding in findings if finding.is_lost]
    if regressed := cases("regression"):
        return "regression", f"{regressed} got worse; {of_all}"
    if unbuilt := [finding for finding in lost if finding.verdict == "unbuilt"]:
        return "nothing was compared", unbuilt[0].note
    if refused := cases("refused"):
        reason = f"in {refused}, the start already meets the target; {of_all}"
        return "cases were lost" if compared else "nothing was compared", reason
    if not (compared or cases("new", "fixed", "not comparable")):
        return "nothing was measured", "no case succeeds on the head commit"
    if lost:
        reason = f"{len({finding.case for finding in lost})} can no longer be compared; {of_all}"
        return "cases were lost" if compared else "nothing was compared", reason
    if unsettled := cases("inconclusive"):
        return (
            "inconclusive",
            f"in {unsettled}, a regression is neither shown nor ruled out; {of_all}",
        )
    if not (compared or may_all_be_new or cases("fixed", *LOST)):
        return "nothing was compared", "the base can run none of the cases"
    accepted = cases("accepted")
    return "no regression", f"{of_all}; {accepted} got worse as intended" if accepted else of_all
