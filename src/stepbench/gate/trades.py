"""Weigh a change of iterations against time, since a commit can change what an iteration is."""

from stepbench.gate.judging import Pair
from stepbench.gate.verdict.findings import Finding

# However much faster the head is, its accuracy is looked at within this many budgets.
_MOST_BUDGETS = 16


def depends_on_time(pair: Pair, findings: list[Finding]) -> bool:
    """Whether a verdict waits for the time, so that even a case that is not `timed` is."""
    return bool(_payable(pair, findings) or _doubtful(pair, findings))


def settle(pair: Pair, findings: list[Finding], time: Finding | None) -> None:
    """Revise the findings in the light of the time, which is None if it was not measured."""
    payable, doubtful = _payable(pair, findings), _doubtful(pair, findings)
    if time is None or time.verdict != "improvement":
        for finding in payable:
            finding.note = finding.note or f"time is not {'shown to fall' if time else 'measured'}"
        for finding in doubtful:
            finding.verdict, finding.note = "changed", "a black box may do more in each iteration"
        return
    for finding in payable:
        finding.verdict, finding.note = "traded", f"time falls to {time.ratio:.2f} of the base's"
    iterations = next((f for f in payable if f.metric == "iterations"), None)
    for index, finding in enumerate(findings):
        is_behind = (finding.metric, finding.verdict) == ("accuracy", "regression")
        if iterations and is_behind and not pair.head.facts["own_stop"]:
            budgets = min(iterations.ratio / time.ratio, _MOST_BUDGETS)
            findings[index] = pair.accuracy_with(budgets)
            findings[index].note = f"with {budgets:.1f} budgets, which take the head no longer"


def _payable(pair: Pair, findings: list[Finding]) -> list[Finding]:
    """The counts that rose with the iterations. A threshold of the case's own is never waived."""
    risen = [f for f in findings if pair.judge.is_count(f.metric) and f.verdict == "regression"]
    hides_iterations = pair.head.facts.get("own_stop") and pair.head.facts["is_black_box"]
    if pair.subject.judges("time") and (
        hides_iterations or any(finding.metric == "iterations" for finding in risen)
    ):
        return [finding for finding in risen if finding.metric not in pair.subject.thresholds]
    return []


def _doubtful(pair: Pair, findings: list[Finding]) -> list[Finding]:
    """A black box's gains for each iteration, which may have been bought with time."""
    if not pair.head.facts.get("is_black_box") or pair.head.facts["own_stop"]:
        return []
    return [
        finding
        for finding in findings
        if finding.metric in ("iterations", "accuracy") and finding.verdict == "improvement"
    ]
