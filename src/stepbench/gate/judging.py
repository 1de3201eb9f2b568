"""From two surveys to findings, measuring a suspect again before accusing it."""

import math
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import median
from time import perf_counter
from typing import Any

from stepbench.core.errors import unknown_name
from stepbench.gate.identity import Identity, differences
from stepbench.gate.probes import Failed, Probe, Subject
from stepbench.gate.survey import Survey
from stepbench.gate.verdict import rules
from stepbench.gate.verdict.findings import Finding, Verdict

_MOST_SEEDS = 2048
_SECONDS_FOR_MORE_SEEDS = 120.0
# A base that misses the target gets this many budgets, so that the head's costs have a measure.
_LONGER_BUDGETS = 8


def obstacle(
    name: str, base: Survey, head: Survey, listed: Container[str] | None
) -> Finding | None:
    """What keeps the two surveys from being compared number by number.

    `listed` has the base's own cases; it is None for a commit from before the gate.
    """
    has_loaded = "prepare" in base.answers
    is_unknown = not has_loaded if listed is None else name not in listed
    is_new = bool(base.lacks or (base.failure and is_unknown))
    if head.lacks:
        return Finding(name, "run", "skipped" if is_new else "removed", note=head.lacks)
    if head.failure:
        finding = rules.failure(name, str(head.failure), head.failure.detail)
        if base.failure:
            finding.verdict = "failing"
        return finding
    note = "the base lacks it" if base.lacks else f"on the base, {base.failure}"
    if is_new:
        if head.misses:
            return rules.failure(name, "is new, and misses its target")
        return Finding(name, "run", "new", note=note, detail=base.lacks)
    if base.failure:
        if head.misses:
            return Finding(name, "run", "failing", note=f"misses its target; {note}")
        is_excused = base.failure.is_accident or base.may_be_misfit
        was_at_fault = has_loaded and listed is not None and not is_excused
        return Finding(name, "run", "fixed" if was_at_fault else "not comparable", note=note)
    if change := _change_of_problem(base.facts, head.facts):
        return Finding(name, "run", "not comparable", note=change)
    return None


def refusal(subject: Subject, head: Survey) -> Finding | None:
    """A case that any solver would pass."""
    if subject.is_former or not head.facts.get("starts_at_target"):
        return None
    note = f"the start already meets the target, {subject.settings['target']}: choose a lower one"
    return Finding(subject.name, "run", "refused", note=note)


def _change_of_problem(base: dict[str, Any], head: dict[str, Any]) -> str:
    if base.get("own_stop") != head.get("own_stop"):
        return "only one commit runs to its own stop"
    if "problem" in base and "problem" in head:
        parts = differences(Identity(*base["problem"]), Identity(*head["problem"]))
    else:
        parts = ["its fingerprint"] * (base.get("fingerprint") != head.get("fingerprint"))
    return f"the problem changed: {', '.join(parts)}" if parts else ""


def late_failure(name: str, failure: Failed, base: Probe) -> Finding:
    """A side that ran once has failed on further seeds or samples."""
    finding = rules.failure(name, str(failure), failure.detail)
    if failure.probe is base:
        finding.verdict, finding.note = "failing", f"on the base, at times: {failure}"
    return finding


class Pair:
    """One subject that ran on both commits."""

    def __init__(self, subject: Subject, base: Survey, head: Survey) -> None:
        self.subject, self.base, self.head = subject, base, head
        self.probes = [base.probe, head.probe]
        self.judge = rules.Judge(subject.name, subject.thresholds, head.facts.get("scores", {}))

    def findings(self) -> list[Finding]:
        """On everything but time."""
        subject, base, head = self.subject, self.base.answers, self.head.answers
        if subject.kind == "time":
            return []
        if subject.kind == "peakmemory":
            return [self._process_memory("value")]
        if subject.kind != "case":
            return [self._value(base["value"], head["value"])]
        known = {*rules.RULES, *base["count"][0], *head["count"][0]} - {"objective", "reached"}
        for metric in [*(subject.metrics or ()), *subject.thresholds, *self.judge.scores]:
            if metric not in known and not subject.is_former:  # a slip would switch the case off
                return [rules.failure(subject.name, str(unknown_name("metric", metric, known)))]
        findings = self._counts()
        if self.base.may_be_misfit and any(finding.verdict == "fixed" for finding in findings):
            note = "the base misses the target with today's adapter, and has none of its own"
            return [Finding(subject.name, "run", "not comparable", note=note)]
        if "traced_memory" in head:
            peaks = base["traced_memory"], head["traced_memory"]
            findings.append(self.judge.exact("traced memory", *peaks))
        if "process_memory" in head:
            findings.append(self._process_memory("process_memory"))
        return findings

    def accuracy_with(self, budgets: float) -> Finding:
        """The accuracy if the head gets that many times the budget."""
        before, settings = self.base.answers["count"], self.subject.settings
        after = self._count_with(budgets, self.head.probe, len(before))
        return self.judge.accuracy(settings["target"], before, after)

    def _value(self, before: float, after: float) -> Finding:
        name = self.subject.name
        if not math.isfinite(before):
            verdict: Verdict = "fixed" if math.isfinite(after) else "skipped"
            return Finding(name, "run", verdict, note=f"the base gives {before}")
        if not math.isfinite(after):
            return rules.failure(name, f"gives {after}")
        return self.judge.exact("value", before, after)

    def _counts(self) -> list[Finding]:
        """Adds seeds to both surveys while a stochastic case is in doubt."""
        subject, began = self.subject, perf_counter()
        base, head = (side.answers["count"] for side in (self.base, self.head))
        if len(base) == 1 and rules.reaches(head) and not rules.reaches(base):
            self._let_base_finish(base)
        while True:
            found = self.judge.outcomes(subject.settings["target"], base, head)
            findings = [f for f in found if f.metric == "run" or subject.judges(f.metric)]
            seeds, in_time = len(base), perf_counter() < began + _SECONDS_FOR_MORE_SEEDS
            may_go_on = seeds < rules.SEEDS_FOR_A_VERDICT or (seeds < _MOST_SEEDS and in_time)
            if seeds == 1 or not may_go_on or not any(map(rules.needs_seeds, findings)):
                break
            last = min(max(seeds * 3 // 2, rules.SEEDS_FOR_A_VERDICT), _MOST_SEEDS)
            more = self._ask_both(math.ceil(last / subject.settings["seeds"]), "count", seeds, last)
            base += more[0]
            head += more[1]
        if rules.reaches(base) and not rules.reaches(head) and seeds > 1:
            findings.insert(0, rules.failure(subject.name, "most seeds no longer reach the target"))
        return findings

    def _let_base_finish(self, outcomes: list[dict[str, float]]) -> None:
        """A head that needs fewer iterations may still be slower, which "fixed" would hide."""
        if not self.base.facts["own_stop"]:
            try:
                longer = self._count_with(_LONGER_BUDGETS, self.base.probe, 1)[0]
            except Failed:
                return
            if longer["reached"]:
                outcomes[0] = longer | {"objective": outcomes[0]["objective"]}

    def _count_with(self, budgets: float, probe: Probe, seeds: int) -> list[dict[str, float]]:
        settings = self.subject.settings
        longer = settings | {"budget": math.ceil(budgets * settings["budget"])}
        patience = math.ceil(seeds / settings["seeds"])
        return _ask(probe, replace(self.subject, settings=longer), patience, "count", 0, seeds)

    def _process_memory(self, method: str) -> Finding:
        def finding() -> Finding:
            return self.judge.exact("process memory", *map(median, zip(*pairs, strict=True)))

        pairs = [[self.base.answers[method], self.head.answers[method]]]
        if finding().verdict != "unchanged":
            for probe in self.probes:
                probe.start()
            pairs += [self._ask_both(1, method) for _ in range(2)]
        return finding()

    def _ask_both(self, patience: int, *request: Any) -> list[Any]:
        """Each side's answer, from fresh processes. Those of a case run at the same time."""
        threads = ThreadPoolExecutor(2 if self.subject.kind == "case" else 1)
        answers = [threads.submit(_ask, p, self.subject, patience, *request) for p in self.probes]
        threads.shutdown(wait=False)
        for answer in answers:
            answer.exception()  # both must end before either probe is used again
        return [answer.result() for answer in answers]


def _ask(probe: Probe, subject: Subject, patience: int, method: str, *arguments: Any) -> Any:
    with probe.fork(subject):
        probe.call("prepare", seconds=subject.timeout)
        return probe.call(method, *arguments, seconds=patience * subject.timeout)
