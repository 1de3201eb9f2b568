"""Time two commits in turns.

A machine's speed drifts by more than the changes that matter. So both commits are live at once
and alternate on one core, and only the ratio within each turn is used. A process and its forks
can also be lucky in their memory layout, by 10% for some kernels. So the interval is taken over
rounds, each with new processes.
"""

import os
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from statistics import median
from time import perf_counter
from typing import NamedTuple

from stepbench.gate.judging import late_failure
from stepbench.gate.probes import Failed, Probe, Subject
from stepbench.gate.verdict.findings import Finding
from stepbench.gate.verdict.rules import Judge

_SECONDS_PER_ROUND = 0.4
_LEAST_TURNS = 4


class Timing(NamedTuple):
    """A subject to time, with each side's probe and how many iterations that side runs."""

    subject: Subject
    probes: list[Probe]
    iterations: list[int]


def time_all(pending: list[Timing], progress: Callable[[str], None]) -> dict[str, Finding]:
    """The finding on time, by subject."""
    rounds: dict[str, list[tuple[float, float]]] = defaultdict(list)
    findings: dict[str, Finding] = {}
    judges = {t.subject.name: Judge(t.subject.name, t.subject.thresholds) for t in pending}
    for number in count():
        for timing in pending:
            progress(f"timing, round {number + 1}: {(name := timing.subject.name)}")
            try:
                rounds[name].append(_round(*timing, number))
                findings[name] = judges[name].time(rounds[name])
            except Failed as failure:
                findings[name] = late_failure(name, failure, base=timing.probes[0])
        again = {name for name, found in findings.items() if judges[name].needs_rounds(found)}
        if not (pending := [timing for timing in pending if timing.subject.name in again]):
            break
        for probe in {probe for timing in pending for probe in timing.probes}:
            probe.start()
    return findings


def _round(
    subject: Subject, probes: list[Probe], iterations: list[int], number: int
) -> tuple[float, float]:
    """The base's seconds, and the head's ratio to them."""
    core = _core(probes[0], number)
    samples: list[list[tuple[float, float]]] = [[], []]
    with probes[0].fork(subject), probes[1].fork(subject):
        for together in [probes] if subject.kind == "case" else [probes[:1], probes[1:]]:
            for probe in together:
                probe.send("prepare", seconds=subject.timeout)
            for probe in together:
                probe.receive(subject.timeout)
        end = perf_counter() + _SECONDS_PER_ROUND
        while len(samples[0]) < _LEAST_TURNS or perf_counter() < end:
            for side in (0, 1) if (len(samples[0]) + number) % 2 else (1, 0):
                samples[side].append(
                    probes[side].call("time", iterations[side], core, seconds=subject.timeout)
                )
    base, head = map(undisturbed, samples)
    return median(base), median(after / before for before, after in zip(base, head, strict=True))


def undisturbed(samples: list[tuple[float, float]]) -> list[float]:
    """From pairs of wall and processor seconds, the wall seconds on an idle machine.

    Other processes delay some samples. A solver's own waiting, as for a GPU, is in them all.
    """
    waiting = min(wall - processor for wall, processor in samples)
    if waiting < -0.01 * min(samples)[0]:  # several threads, whose processor time says little
        return [wall for wall, _ in samples]
    return [processor + waiting for _, processor in samples]


def _core(probe: Probe, number: int) -> int | None:
    """The core for a round, unless the solvers may use several."""
    if probe.launch.variables.get("OMP_NUM_THREADS") != "1" or not hasattr(os, "sched_getaffinity"):
        return None
    cores = sorted(os.sched_getaffinity(0))
    return cores[number % len(cores)]
