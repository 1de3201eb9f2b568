"""From two surveys to findings, measuring a suspect again before accusing it."""

import math
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from time import perf_counter
from typing import Any

from stepbench.gate.probes import Failed, Probe, Subject
from stepbench.gate.survey import Survey
from stepbench.gate.verdict import rules
from stepbench.gate.verdict.findings import Finding, Verdict

_MOST_SEEDS = 128
_SECONDS_FOR_MORE_SEEDS = 10.0


def obstacle(name: str, base: Survey, head: Survey) -> Finding | None:
    """What keeps the two surveys from being compared number by number."""
    if head.lacks:
        return Finding(name, "run", "skipped" if base.lacks else "removed", note=head.lacks)
    if head.failure:
        finding = rules.failure(name, str(head.failure), head.failure.detail)
        if base.failure:
            finding.verdict = "failing"
        return finding
    misses = "count" in head.answers and not rules.reaches(head.answers["count"])
    if base.lacks:
        if misses:
            return rules.failure(name, "is new, and misses its target")
        return Finding(name, "run", "new", note=base.lacks)
    if base.failure:
        note = f"on the base, {base.failure}"
        if misses:
            return Finding(name, "run", "failing", note=f"misses its target; {note}")
        return Finding(name, "run", "fixed", note=note)
    if base.fingerprint != head.fingerprint:
        return Finding(name, "run", "not comparable", note="the problem changed")
    return None


def late_failure(name: str, failure: Failed, base: Probe) -> Finding:
    """A side that ran once has failed on further seeds or samples."""
    finding = rules.failure(name, str(failure), failure.detail)
    if failure.probe is base:
        finding.verdict, finding.note = "failing", f"on the base, at times: {failure}"
    return finding


def judge(subject: Subject, probes: list[Probe], base: Survey, head: Survey) -> list[Finding]:
    """The findings on everything but time."""
    name = subject.name
    if subject.kind == "time":
        return []
    if subject.kind == "peakmemory":
        return [_judge_process_memory(subject, probes, "value", base, head)]
    if subject.kind != "case":
        return [_judge_value(subject, base.answers["value"], head.answers["value"])]
    findings = _judge_counts(subject, probes, base.answers["count"], head.answers["count"])
    before, after = ([side.answers["traced_memory"]] for side in (base, head))
    findings.append(rules.TRACED_MEMORY.judge(name, "traced memory", before, after))
    if "process_memory" in head.answers:
        findings.append(_judge_process_memory(subject, probes, "process_memory", base, head))
    return findings


def _judge_value(subject: Subject, before: float, after: float) -> Finding:
    name = subject.name
    if not math.isfinite(before):
        verdict: Verdict = "fixed" if math.isfinite(after) else "failing"
        return Finding(name, "run", verdict, note=f"the base gives {before}")
    if not math.isfinite(after):
        return rules.failure(name, f"gives {after}")
    return rules.COUNTS.judge(name, "value", [before], [after])


def _judge_counts(
    subject: Subject, probes: list[Probe], base: list[Any], head: list[Any]
) -> list[Finding]:
    """Adds seeds to both lists while a stochastic case is in doubt."""
    began = perf_counter()
    while True:
        findings = rules.judge_outcomes(subject.name, subject.target, base, head)
        seeds, in_time = len(base), perf_counter() < began + _SECONDS_FOR_MORE_SEEDS
        may_go_on = seeds < rules.SEEDS_FOR_A_VERDICT or (seeds < _MOST_SEEDS and in_time)
        if seeds == 1 or not may_go_on or not any(map(rules.needs_seeds, findings)):
            return findings
        batches = min(max(2 * seeds, rules.SEEDS_FOR_A_VERDICT), _MOST_SEEDS)
        patience = math.ceil(batches / subject.seeds)
        more = _ask_both(subject, probes, patience, "count", seeds, batches)
        base += more[0]
        head += more[1]


def _judge_process_memory(
    subject: Subject, probes: list[Probe], method: str, base: Survey, head: Survey
) -> Finding:
    def finding() -> Finding:
        before, after = ([median(side)] for side in zip(*pairs, strict=True))
        return rules.PROCESS_MEMORY.judge(subject.name, "process memory", before, after)

    pairs = [[base.answers[method], head.answers[method]]]
    if finding().verdict != "unchanged":
        for probe in probes:
            probe.start()
        pairs += [_ask_both(subject, probes, 1, method) for _ in range(2)]
    return finding()


def _ask_both(
    subject: Subject, probes: list[Probe], patience: int, method: str, *arguments: Any
) -> list[Any]:
    """Each side's answer, from fresh processes that run at the same time."""

    def ask(probe: Probe) -> Any:
        with probe.fork(subject.name):
            probe.call("prepare", seconds=subject.timeout)
            return probe.call(method, *arguments, seconds=patience * subject.timeout)

    threads = ThreadPoolExecutor(2)
    answers = [threads.submit(ask, probe) for probe in probes]
    threads.shutdown(wait=False)
    for answer in answers:
        answer.exception()  # both must end before either probe is used again
    return [answer.result() for answer in answers]
