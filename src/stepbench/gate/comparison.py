"""Measure two built commits, and collect the findings."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from stepbench.gate import trades
from stepbench.gate.judging import Pair, late_failure, obstacle, refusal
from stepbench.gate.probes import Failed, Subject
from stepbench.gate.sides import Side
from stepbench.gate.survey import Survey
from stepbench.gate.timing import Timing, time_all
from stepbench.gate.verdict.findings import Finding
from stepbench.gate.verdict.rules import COUNTS

_NOISY = ("time", "peakmemory")


@dataclass(frozen=True)
class Selection:
    """What to measure. With no patterns: every count, and the times of the `timed` cases."""

    patterns: list[re.Pattern[str]] = field(default_factory=list)
    deterministic: bool = False

    def includes(self, subject: Subject) -> bool:
        if self.deterministic and subject.kind in _NOISY:
            return False
        return not self.patterns or self._matches([subject.name, *subject.asv_names])

    def times(self, subject: Subject) -> bool:
        if self.deterministic or subject.kind != "case":
            return subject.kind == "time"
        names = [subject.name, *subject.asv_timings]
        is_chosen = "time" in (*(subject.metrics or ()), *subject.thresholds)
        return self._matches(names) if self.patterns else subject.timed or is_chosen

    def _matches(self, names: list[str]) -> bool:
        return any(pattern.search(name) for pattern in self.patterns for name in names)


def compare_subjects(
    subjects: list[Subject],
    base: Side | None,
    head: Side,
    selection: Selection,
    progress: Callable[[str], None],
) -> list[Finding]:
    """With no `base`, the head alone is run."""
    findings: dict[str, list[Finding]] = {}
    pairs: list[Pair] = []
    timings: list[Timing] = []
    for subject, before, after in _surveys(subjects, base, head, selection, progress):
        name, has_failed = subject.name, before.failure is not None
        listed = base.listed if base and base.has_list and has_failed else None
        if found := refusal(subject, after) or obstacle(name, before, after, listed):
            findings[name] = [found]
            continue
        pairs.append(pair := Pair(subject, before, after))
        try:
            findings[name] = pair.findings()
        except Failed as failure:
            findings[name] = [late_failure(name, failure, before.probe)]
        is_wanted = selection.times(subject) or trades.depends_on_time(pair, findings[name])
        can_be_timed = not selection.deterministic and subject.judges("time")
        if is_wanted and can_be_timed and all(found.metric != "run" for found in findings[name]):
            timings.append(Timing(subject, pair.probes, _iterations(pair)))

    times = time_all(timings, progress)
    for pair in pairs:
        time = times.get(name := pair.subject.name)
        try:
            trades.settle(pair, findings[name], time)
        except Failed as failure:
            findings[name].append(late_failure(name, failure, pair.base.probe))
        findings[name] += [time] if time else []
        if base and pair.base.probe is not base.today:
            for finding in findings[name]:
                finding.add_note("the base ran the case as it listed it")
        findings[name] = findings[name] or [
            Finding(name, "run", "skipped", note="none of its metrics was measured")
        ]
    return [finding for subject in subjects for finding in findings[subject.name]]


def _surveys(
    subjects: list[Subject],
    base: Side | None,
    head: Side,
    selection: Selection,
    progress: Callable[[str], None],
) -> list[tuple[Subject, Survey, Survey]]:
    def survey_base(subject: Subject) -> Survey:
        if base is None:
            return Survey(head.today, {"lacks": "the base cannot run it"})
        return base.survey(subject, selection.deterministic, None)

    surveys: list[tuple[Subject, Survey, Survey]] = []
    thread = ThreadPoolExecutor(1)
    try:
        # On cases the base runs ahead, on the other core. Other benchmarks expect to run alone.
        ahead = {s.name: thread.submit(survey_base, s) for s in subjects if s.kind == "case"}
        for subject in sorted(subjects, key=lambda subject: subject.name not in ahead):
            progress(f"[{len(surveys) + 1}/{len(subjects)}] {subject.name}")
            before = (ahead.get(subject.name) or thread.submit(survey_base, subject)).result()
            surveys.append((subject, before, head.survey(subject, selection.deterministic, before)))
    finally:
        thread.shutdown(wait=False, cancel_futures=True)
    return surveys


def _iterations(pair: Pair) -> list[int]:
    """How far each side is timed: to the target, but chance must not give one side more."""
    subject = pair.subject
    if subject.kind != "case" or pair.head.facts["own_stop"]:
        return [subject.settings.get("budget", 0)] * 2
    sides = [
        [row["iterations"] for row in side.answers["count"]] for side in (pair.base, pair.head)
    ]
    found = COUNTS.judge(subject.name, "iterations", sides[0], sides[1])
    by_chance = found.samples > 1 and found.verdict in ("unchanged", "inconclusive")
    return [round(found.base), round(found.base if by_chance else found.head)]
