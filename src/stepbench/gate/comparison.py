"""Measure two built commits, and collect the findings."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from stepbench.gate import judging
from stepbench.gate.probes import Failed, Probe, Subject
from stepbench.gate.survey import Survey, survey
from stepbench.gate.timing import time_all
from stepbench.gate.verdict.findings import Finding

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
        return self._matches(names) if self.patterns else subject.timed

    def _matches(self, names: list[str]) -> bool:
        return any(pattern.search(name) for pattern in self.patterns for name in names)


def compare_subjects(
    subjects: list[Subject],
    base: Probe | None,
    head: Probe,
    selection: Selection,
    progress: Callable[[str], None],
) -> list[Finding]:
    """With no `base`, the head alone is run."""
    known = {subject.name for subject in base.subjects()} if base else set()

    def survey_base(subject: Subject) -> Survey:
        if base is None or subject.name not in known:
            return Survey(lacks="the base cannot run it")
        return survey(base, subject, selection.deterministic, None)

    heads: list[Survey] = []
    thread = ThreadPoolExecutor(1)  # the base runs ahead, on the other core
    try:
        bases = [thread.submit(survey_base, subject) for subject in subjects]
        for subject, ahead in zip(subjects, bases, strict=True):
            progress(f"[{len(heads) + 1}/{len(subjects)}] {subject.name}")
            heads.append(survey(head, subject, selection.deterministic, ahead.result()))
    finally:
        thread.shutdown(wait=False, cancel_futures=True)

    findings: list[Finding] = []
    to_time: dict[str, list[int]] = {}
    for subject, ahead, after in zip(subjects, bases, heads, strict=True):
        if obstacle := judging.obstacle(subject.name, ahead.result(), after):
            findings.append(obstacle)
        elif base:
            try:
                found = judging.judge(subject, [base, head], ahead.result(), after)
            except Failed as failure:
                found = [judging.late_failure(subject.name, failure, base)]
            if selection.times(subject) and all(finding.metric != "run" for finding in found):
                to_time[subject.name] = _iterations(found)
            findings += found
    return findings + (time_all(to_time, subjects, [base, head], progress) if base else [])


def _iterations(findings: list[Finding]) -> list[int]:
    """How far each side is timed: to the target, but chance must not give one side more."""
    for finding in findings:
        if finding.metric == "iterations":
            by_chance = finding.samples > 1 and finding.verdict == "unchanged"
            return [round(finding.base), round(finding.base if by_chance else finding.head)]
    return [0, 0]
