"""When a difference counts, and when it needs more samples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import TypeAlias

from stepbench.gate.verdict.estimates import paired_ratio
from stepbench.gate.verdict.findings import Finding, Verdict

#: A result of `Case.outcome` for each seed.
Outcomes: TypeAlias = Sequence[Mapping[str, float]]


@dataclass(frozen=True)
class Rule:
    """A change must exceed `tolerance` and `floor`, and its whole interval half the tolerance."""

    tolerance: float
    floor: float = 0.0
    confidence: float = 0.999

    def judge(
        self,
        case: str,
        metric: str,
        base: Sequence[float],
        head: Sequence[float],
        scale: float | None = None,
    ) -> Finding:
        before, after, ratio, low, high = paired_ratio(base, head, self.confidence, scale)
        verdict: Verdict = "unchanged"
        if abs(after - before) > self.floor and abs(ratio - 1) > self.tolerance:
            if low > 1 + self.tolerance / 2:
                verdict = "regression"
            elif high < 1 - self.tolerance / 2:
                verdict = "improvement"
        return Finding(case, metric, verdict, before, after, ratio, low, high, len(base))


COUNTS = Rule(0.02)
ACCURACY = Rule(0.01)
TRACED_MEMORY = Rule(0.05, floor=2**10)
PROCESS_MEMORY = Rule(0.02, floor=4 * 2**20)
TIME = Rule(0.05, confidence=0.995)

#: Fewer seeds can agree by chance, most of all where counts are whole epochs.
SEEDS_FOR_A_VERDICT = 16
_ROUNDS_FOR_A_VERDICT = 4
_MOST_ROUNDS = 12
# A change of this size is worth more samples to confirm or rule out.
_WORTH_KNOWING = 1.1
# Objectives that differ by this share of their size are equal up to rounding.
_ROUNDING = 1e-9


def judge_outcomes(case: str, target: float, base: Outcomes, head: Outcomes) -> list[Finding]:
    """The findings on iterations, oracle calls and accuracy, from the same seeds on each side."""
    objectives = [[outcome["objective"] for outcome in side] for side in (base, head)]
    reached = fmean(objectives[0])
    # Objectives may be negative or zero, so their own ratio means nothing. The unit is how far
    # the base gets past the target: at a ratio of 2, the head only just reaches it.
    scale = max(abs(target - reached), abs(reached) * _ROUNDING / ACCURACY.tolerance)
    findings = [ACCURACY.judge(case, "accuracy", objectives[0], objectives[1], scale)]
    if not reaches(base):
        verdict: Verdict = "fixed" if reaches(head) else "failing"
        return [Finding(case, "run", verdict, note="the base misses the target"), *findings]
    if len(head) == 1 and not reaches(head):
        return [failure(case, "no longer reaches its target"), *findings]
    for kind in {**base[0], **head[0]}:
        if kind not in ("objective", "reached"):
            findings += _judge_count(case, kind, base, head)
    return findings


def _judge_count(case: str, kind: str, base: Outcomes, head: Outcomes) -> list[Finding]:
    # A seed that misses the target is charged twice what it spent.
    before, after = (
        [row.get(kind, math.nan) * (2 - row["reached"]) for row in side] for side in (base, head)
    )
    if not any(count > 0 for count in before + after):
        return []
    if math.isnan(sum(before + after)):
        on_both = kind in base[0] and kind in head[0]
        note = "unknown on one side" if on_both else "only one commit counts it"
        return [Finding(case, kind, "not comparable", fmean(before), fmean(after), note=note)]
    finding = COUNTS.judge(case, kind, before, after)
    if misses := sum(not row["reached"] for row in head):
        finding.note = f"{misses} of {len(head)} seeds miss the target"
    return [finding]


def reaches(outcomes: Outcomes) -> bool:
    """Whether most seeds reach the target."""
    return fmean(outcome["reached"] for outcome in outcomes) > 0.5


def failure(case: str, note: str, detail: str = "") -> Finding:
    """The head fails where the base did not."""
    return Finding(case, "run", "regression", ratio=math.inf, note=note, detail=detail)


def needs_seeds(finding: Finding) -> bool:
    """Whether more seeds could change what a stochastic case's finding says."""
    if finding.samples < SEEDS_FOR_A_VERDICT:
        return finding.high > 1 + ACCURACY.tolerance or finding.low < 1 - COUNTS.tolerance
    return _is_open(finding)


def _is_open(finding: Finding) -> bool:
    """A regression worth knowing is neither shown nor ruled out."""
    return finding.verdict == "unchanged" and finding.high > _WORTH_KNOWING


def judge_time(case: str, rounds: Sequence[tuple[float, float]]) -> Finding:
    """From each round's seconds of the base, and ratio of the head to them."""
    seconds = median(base for base, _ in rounds)
    head = [seconds * ratio for _, ratio in rounds]
    finding = TIME.judge(case, "time", [seconds] * len(rounds), head)
    if len(rounds) < _ROUNDS_FOR_A_VERDICT:
        finding.verdict, finding.low, finding.high = "unchanged", math.nan, math.nan
    return finding


def needs_rounds(finding: Finding) -> bool:
    """Whether a timing must go on. It ends as soon as it shows nothing."""
    if finding.verdict != "unchanged" or abs(finding.ratio - 1) < TIME.tolerance / 2:
        return False
    in_doubt = finding.ratio > 1 + TIME.tolerance or (finding.ratio > 1 and _is_open(finding))
    return finding.samples < (_MOST_ROUNDS if in_doubt else _ROUNDS_FOR_A_VERDICT)
