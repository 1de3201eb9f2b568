"""What the gate found. These classes are also the layout of its JSON report."""

import math
from typing import Literal, TypeAlias

from msgspec import Struct

Verdict: TypeAlias = Literal[
    "regression",
    "accepted",
    "improvement",
    "unchanged",
    "not comparable",
    "new",
    "removed",
    "fixed",
    "failing",
    "skipped",
]
#: The verdicts that rest on measurements of both commits.
COMPARED = ("regression", "accepted", "improvement", "unchanged")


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


class MicroBenchmark(Struct):
    """A result of pytest-benchmark, in seconds."""

    name: str
    median: float
    q1: float
    q3: float
    rounds: int


class Report(Struct):
    """`verdict` is `regression`, `no regression`, `nothing was measured` or `... compared`."""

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


def conclude(findings: list[Finding]) -> tuple[str, str]:
    """The overall verdict, and its reason."""

    def cases(*verdicts: str) -> int:
        return len({finding.case for finding in findings if finding.verdict in verdicts})

    compared, in_all = cases(*COMPARED), len({finding.case for finding in findings})
    of_all = f"{compared} of {in_all} cases were compared"
    if regressed := cases("regression"):
        return "regression", f"{regressed} got worse; {of_all}"
    if compared:
        accepted = cases("accepted")
        return (
            "no regression",
            f"{of_all}; {accepted} got worse as intended" if accepted else of_all,
        )
    if cases("new", "fixed", "not comparable"):
        return "nothing was compared", "every case that ran is new, fixed or not comparable"
    return "nothing was measured", "no case succeeds on the head commit"
