"""Everything about one subject on one commit that needs no quiet machine."""

from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from stepbench.gate.probes import Failed, Probe, Subject
from stepbench.gate.verdict.rules import reaches

# The head hangs if it takes this many times as long as the base did, plus some seconds: more
# for loading, where the head may have to compile what the base had cached.
_PATIENCE = 20
_SPARE_SECONDS = 10.0
_SECONDS_TO_LOAD = 45.0


@dataclass
class Survey:
    """`answers` holds what each of the probe's methods returned, up to any `failure`."""

    probe: Probe
    #: What the probe's `identify` says.
    facts: dict[str, Any] = field(default_factory=dict)
    failure: Failed | None = None
    answers: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    #: Whether it fell short through today's glue, and the commit has none of its own to try.
    may_be_misfit: bool = False

    @property
    def lacks(self) -> str:
        return self.facts.get("lacks", "")

    @property
    def ran(self) -> bool:
        return not (self.lacks or self.failure)

    @property
    def misses(self) -> bool:
        return "count" in self.answers and not reaches(self.answers["count"])


def survey(probe: Probe, subject: Subject, deterministic: bool, base: Survey | None) -> Survey:
    """Measure the subject. A survey of the `base` sets how long the head may take."""
    found = Survey(probe)

    def ask(method: str, *arguments: Any) -> Any:
        limit = subject.timeout
        if base and base.ran and method in base.seconds:
            spare = _SECONDS_TO_LOAD if method in ("identify", "prepare") else _SPARE_SECONDS
            limit = min(limit, spare + _PATIENCE * base.seconds[method])
        began = perf_counter()
        found.answers[method] = probe.call(method, *arguments, seconds=limit)
        found.seconds[method] = perf_counter() - began
        return found.answers[method]

    try:
        with probe.fork(subject):
            found.facts = ask("identify")
            if found.lacks:
                return found
            ask("prepare")
            if subject.kind == "case":
                ask("count", 0, subject.settings["seeds"])
                if subject.judges("traced memory"):
                    ask("traced_memory")
            elif subject.kind != "time":
                ask("value")
        if subject.kind == "case" and not deterministic and subject.judges("process memory"):
            with probe.fork(subject):  # a fresh process, which holds no compiler's leavings
                ask("process_memory")
    except Failed as failure:
        found.failure = failure
    return found
