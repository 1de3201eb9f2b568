"""Hold an edited case to the base's own settings too, so that the edit hides no regression."""

from dataclasses import replace
from typing import Any

from stepbench.gate.probes import Subject
from stepbench.gate.verdict.findings import Finding
from stepbench.gate.verdict.rules import Judge

# "Failing" is not among them: what fails on both commits may be why the case was edited.
_BLOCKING = ("regression", "inconclusive", "not comparable", "removed")


class Edit:
    """From a case as the base lists it to today's."""

    def __init__(self, before: Subject, today: Subject) -> None:
        self._before, self._today = before, today
        old, new = _fields(before), _fields(today)
        self.changes = {
            key: (old[key], new[key]) for key in old if old[key] != new.get(key, old[key])
        }

    def __str__(self) -> str:
        return ", ".join(f"{key} from {old} to {new}" for key, (old, new) in self.changes.items())

    @property
    def is_looser(self) -> bool:
        """Whether something could pass today that would not on the base's settings."""
        return any(map(self._loosens, self.changes))

    def dropped(self) -> list[Finding]:
        """The user's numbers that the base judged, and that today's case cannot judge that way."""
        before, today = self._before, self._today
        return [
            Finding(today.name, name, "removed", note=f"no longer judged with {way} as better")
            for name, way in before.own_numbers.items()
            if before.judges(name) and today.own_numbers.get(name) != way
        ]

    def undone(self) -> Subject:
        """Today's case with all of the base's settings, since a target goes with its budget."""
        before = self._before
        return replace(
            self._today,
            settings=self._today.settings | before.settings,
            timed=before.timed,
            metrics=before.metrics,
            thresholds=before.thresholds,
            is_former=True,
        )

    def hidden(self, former: list[Finding], today: list[Finding]) -> list[Finding]:
        """Of the findings on the base's settings, those that block and that today's do not show."""
        name = self._today.name

        def is_shown(finding: Finding) -> bool:
            return any(
                (shown.case, shown.metric, shown.verdict) == (name, finding.metric, finding.verdict)
                and not shown.ratio < finding.ratio
                for shown in today
            )

        found = [f for f in former if f.case == name and f.verdict in _BLOCKING and not is_shown(f)]
        for finding in found:
            finding.add_note(f"on the base's settings, before the edit of {self}")
        return found

    def _loosens(self, key: str) -> bool:
        before, today = self._before, self._today
        old, new = self.changes[key]
        match key:
            case "target":
                return bool(new > old)
            case "seeds" | "timed":
                return bool(new < old)
            case "metrics":
                # To name time is also to ask for it.
                is_untimed = "time" in (before.metrics or ()) and today.metrics is None
                is_kept = before.metrics is not None and all(map(today.judges, before.metrics))
                return is_untimed or not (today.metrics is None or is_kept)
            case "own numbers":  # one that is lost is a finding of its own
                return False
            case "thresholds":
                # One that is dropped may be traded for time, however wide it was.
                was, now = Judge("", old).rule, Judge("", new).rule
                return any(m not in new or now(m).tolerance > was(m).tolerance for m in old | new)
        # A shorter budget hides what comes late, and a longer one a slow approach.
        return True


def _fields(case: Subject) -> dict[str, Any]:
    return case.settings | {
        "timed": case.timed,
        "metrics": "all" if case.metrics is None else sorted(case.metrics),
        "thresholds": dict(case.thresholds),
        "own numbers": dict(case.own_numbers),
    }
