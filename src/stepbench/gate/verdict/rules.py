"""When a difference counts, when it is ruled out, and when it needs more samples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median, pstdev
from typing import TypeAlias

from stepbench.gate.verdict.estimates import paired_ratio
from stepbench.gate.verdict.findings import Finding, Verdict

#: A result of `Case.outcome` for each seed.
Outcomes: TypeAlias = Sequence[Mapping[str, float]]


@dataclass(frozen=True)
class Rule:
    """A change must exceed `tolerance` and `floor`, and its whole interval half the tolerance.

    No change is shown only by an interval that ends below one and a half tolerances, or below
    `resolution`, where samples are too dear to tell less.
    """

    tolerance: float
    floor: float = 0.0
    confidence: float = 0.999
    resolution: float = 0.0

    def judge(
        self,
        case: str,
        metric: str,
        base: Sequence[float],
        head: Sequence[float],
        scale: float | None = None,
    ) -> Finding:
        before, after, ratio, low, high = paired_ratio(base, head, self.confidence, scale)
        # So that a ratio which is exactly at the threshold is not over it by rounding.
        is_large = abs(after - before) > self.floor and abs(ratio - 1) > self.tolerance + 1e-12
        is_bounded = low == high or high < 1 + max(1.5 * self.tolerance, self.resolution)
        verdict: Verdict = "unchanged" if is_bounded else "inconclusive"
        if is_large and low > 1 + self.tolerance / 2:
            verdict = "regression"
        elif is_large and high < 1 - self.tolerance / 2:
            verdict = "improvement"
        return Finding(case, metric, verdict, before, after, ratio, low, high, len(base))


COUNTS = Rule(0.02, resolution=0.1)
ACCURACY = Rule(0.01, resolution=0.25)
SCORE = Rule(0.01, resolution=0.1)
TRACED_MEMORY = Rule(0.05, floor=2**10)
PROCESS_MEMORY = Rule(0.02, floor=4 * 2**20)
TIME = Rule(0.05, confidence=0.995)
#: Any other metric is a count, or one of a case's scores.
RULES = {
    "accuracy": ACCURACY,
    "traced memory": TRACED_MEMORY,
    "process memory": PROCESS_MEMORY,
    "time": TIME,
}

#: Fewer seeds can agree by chance, most of all where counts are whole epochs.
SEEDS_FOR_A_VERDICT = 16
_ROUNDS_FOR_A_VERDICT = 4
_MOST_ROUNDS = 24
# Objectives that differ by this share of their size are equal up to rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Judge:
    """The rules of one case, whose `thresholds` replace the usual ones.

    Its `scores` are as in `Case.scores`.
    """

    case: str
    thresholds: Mapping[str, float] = field(default_factory=dict)
    scores: Mapping[str, tuple[int, float]] = field(default_factory=dict)

    def is_count(self, metric: str) -> bool:
        return metric not in (*RULES, *self.scores, "run")

    def rule(self, metric: str) -> Rule:
        rule = RULES.get(metric, COUNTS)
        if metric in self.scores:
            rule = replace(SCORE, floor=self.scores[metric][1])
        if metric in self.thresholds:
            return replace(rule, tolerance=self.thresholds[metric] - 1)
        return rule

    def exact(self, metric: str, base: float, head: float) -> Finding:
        return self.rule(metric).judge(self.case, metric, [base], [head])

    def outcomes(self, target: float, base: Outcomes, head: Outcomes) -> list[Finding]:
        """The findings on accuracy and on each count, from the same seeds on each side."""
        findings = [
            self.accuracy(target, base, head),
            *(self._score(it, base, head) for it in self.scores),
        ]
        if not reaches(base):
            verdict: Verdict = "fixed" if reaches(head) else "failing"
            return [
                Finding(self.case, "run", verdict, note="the base misses the target"),
                *findings,
            ]
        if len(head) == 1 and not reaches(head):
            return [failure(self.case, "no longer reaches its target"), *findings]
        for kind in dict.fromkeys(kind for row in (*base, *head) for kind in row):
            if kind not in ("objective", "reached", *self.scores):
                findings += self._count(kind, base, head)
        return findings

    def accuracy(self, target: float, base: Outcomes, head: Outcomes) -> Finding:
        """Objectives may be negative or zero, so their own ratio means nothing.

        The unit is how far the base gets past the target: at a ratio of 2, the head only just
        reaches it. Where the base's seeds spread further than that, the unit is their spread.
        A gain of a whole unit or more is a ratio of 0.
        """
        before, after = ([outcome["objective"] for outcome in side] for side in (base, head))
        rounding = abs(fmean(before)) * _ROUNDING / ACCURACY.tolerance
        scale = max(abs(target - fmean(before)), pstdev(before), rounding)
        found = self.rule("accuracy").judge(self.case, "accuracy", before, after, scale)
        found.ratio, found.low, found.high = (
            0.0 if ratio <= 0 else ratio for ratio in (found.ratio, found.low, found.high)
        )
        return found

    def time(self, rounds: Sequence[tuple[float, float]]) -> Finding:
        """From each round's seconds of the base, and ratio of the head to them."""
        seconds = median(base for base, _ in rounds)
        head = [seconds * ratio for _, ratio in rounds]
        finding = self.rule("time").judge(self.case, "time", [seconds] * len(rounds), head)
        if len(rounds) < _ROUNDS_FOR_A_VERDICT:
            finding.verdict, finding.low, finding.high = "inconclusive", math.nan, math.nan
        return finding

    def needs_rounds(self, finding: Finding) -> bool:
        """Whether a timing must go on: it is open, or a gain is likely but not yet shown."""
        may_gain = (
            finding.verdict == "unchanged" and finding.ratio < 1 - self.rule("time").tolerance
        )
        return (finding.verdict == "inconclusive" or may_gain) and finding.samples < _MOST_ROUNDS

    def _score(self, name: str, base: Outcomes, head: Outcomes) -> Finding:
        """Where higher is better, the ratio is 1 plus the fall as a share of the base's value."""
        sign = self.scores[name][0]
        before, after = ([sign * row.get(name, math.nan) for row in side] for side in (base, head))
        if not math.isfinite(sum(before)):
            is_new = math.isfinite(sum(after))
            verdict: Verdict = "new" if is_new else "not comparable"
            return Finding(self.case, name, verdict, note="the base gives no finite value")
        if not math.isfinite(sum(after)):
            note = "the head gives no finite value"
            return Finding(self.case, name, "not comparable", sign * fmean(before), note=note)
        finding = self.rule(name).judge(self.case, name, before, after)
        finding.base, finding.head = sign * finding.base, sign * finding.head
        finding.note = "higher is better" * (sign < 0)
        return finding

    def _count(self, kind: str, base: Outcomes, head: Outcomes) -> list[Finding]:
        # A seed that misses the target is charged twice what it spent.
        before, after = (
            [row.get(kind, math.nan) * (2 - row["reached"]) for row in side]
            for side in (base, head)
        )
        if not any(abs(count) > 0 for count in before + after):
            return []
        if not math.isfinite(sum(before)):
            return [Finding(self.case, kind, "new", note="the base does not count it")]
        if not math.isfinite(sum(after)):
            note = "unknown on the head" if kind in head[0] else "the head does not count it"
            return [Finding(self.case, kind, "not comparable", fmean(before), note=note)]
        finding = self.rule(kind).judge(self.case, kind, before, after)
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
    return finding.verdict == "inconclusive"
