"""Find the commits of a range at which something changed, by the gate's own comparison."""

import hashlib
import json
import math
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from stepbench import __version__
from stepbench.core.errors import InputError
from stepbench.gate.comparison import compare_subjects
from stepbench.gate.probes import Failed, Launch, Subject
from stepbench.gate.repository import Commit
from stepbench.gate.sides import Side, digest_of
from stepbench.gate.verdict.findings import Finding
from stepbench.gate.workbench import Workbench

# A case with these is as it was before.
_STEADY = ("unchanged", "skipped", "failing")


class Step(Struct):
    """The findings from one commit to a later one, which is the next unless some are left out."""

    base: str
    head: str
    findings: list[Finding]

    @property
    def changes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict not in _STEADY]


class History(Struct):
    """Also the layout of the JSON file. `recipe` is a digest of the options and the cases."""

    recipe: str
    commits: list[Commit]
    steps: list[Step] = []
    #: From the first commit to the last, where changes that are each too small add up.
    overall: Step | None = None
    #: Why a commit was not measured, by its hash.
    left_out: dict[str, str] = {}
    #: Every comparison that was made between two of the commits, for a later run to go on from.
    made: list[Step] = []


def encode(history: History) -> str:
    """JSON, in which a number that is infinite or unknown is null."""
    return msgspec.json.format(msgspec.json.encode(history)).decode()


def read(file: Path) -> History | None:
    """What `encode` wrote, if the file exists."""

    def restore(entry: dict[str, Any]) -> dict[str, Any]:
        known = {key: value for key, value in entry.items() if value is not None}
        return {"ratio": math.inf} | known if entry.get("verdict") == "regression" else known

    try:
        return msgspec.convert(json.loads(file.read_bytes(), object_hook=restore), History)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"cannot resume from {file}: {error}") from None


class Historian:
    """`earlier` holds steps that need not be measured again. `save` is called after each step."""

    def __init__(
        self,
        bench: Workbench,
        commits: list[Commit],
        earlier: History | None,
        save: Callable[[History], None],
    ) -> None:
        self._bench, self._save = bench, save
        asked = [__version__, bench.builder.recipe(), digest_of(bench.builder.suite)]
        asked += [
            str(bench.selection.deterministic),
            *(p.pattern for p in bench.selection.patterns),
        ]
        self._history = History(hashlib.sha256(repr(asked).encode()).hexdigest()[:16], commits)
        hashes = {commit.hash for commit in commits}
        self._history.made = [
            step
            for step in (earlier.made if earlier and earlier.recipe == self._history.recipe else [])
            if {step.base, step.head} <= hashes
            and all(finding.verdict != "inconclusive" for finding in step.findings)
        ]

    def run(self, bisect: bool) -> History:
        """With `bisect`, a stretch whose ends agree is not looked into."""
        history, hashes = self._history, [commit.hash for commit in self._history.commits]
        with self._bench.open():
            while True:  # until no further commit turns out to be unusable
                usable = [commit for commit in hashes if commit not in history.left_out]
                if len(usable) < 2:
                    raise Failed("; ".join(dict.fromkeys(history.left_out.values())))
                try:
                    self._walk(usable, bisect)
                    return history
                except _Unusable as unusable:
                    history.left_out[unusable.commit] = str(unusable)

    def _walk(self, commits: list[str], bisect: bool) -> None:
        history = self._history
        history.steps, history.overall = [], None
        if bisect:
            self._bisect(commits)
        for base, head in [] if bisect else pairwise(commits):
            history.steps.append(self._step(base, head))
        if len(history.steps) > 1:
            history.overall = self._step(commits[0], commits[-1])

    def _bisect(self, commits: list[str]) -> None:
        step, middle = self._step(commits[0], commits[-1]), len(commits) // 2
        if step.changes and len(commits) > 2:
            self._bisect(commits[: middle + 1])
            self._bisect(commits[middle:])
        else:
            self._history.steps.append(step)

    def _step(self, base: str, head: str) -> Step:
        bench, history = self._bench, self._history
        for step in history.made:
            if (step.base, step.head) == (base, head):
                return step
        hashes = [commit.hash for commit in history.commits]
        bench.progress(f"commit {hashes.index(head)} of {len(hashes) - 1}")
        launches = self._build(base), self._build(head)
        with bench.side(launches[0]) as before, bench.side(launches[1]) as after:
            subjects = self._subjects(before, after, head)
            findings = compare_subjects(subjects, before, after, bench.selection, bench.progress)
        history.made.append(step := Step(base, head, findings))
        self._save(history)
        return step

    def _subjects(self, before: Side, after: Side, head: str) -> list[Subject]:
        """Today's, from whichever commit can import them. Failing that, the later one's own."""
        failures = []
        for listing in (after.subjects, before.subjects, after.own_subjects):
            try:
                if subjects := listing():
                    break
            except Failed as failure:
                failures.append(f"the benchmarks do not import: {failure}")
        else:
            raise _Unusable(head, failures[0] if failures else "it has no benchmark")
        if selected := list(filter(self._bench.selection.includes, subjects)):
            return selected
        raise Failed("no benchmark is selected")

    def _build(self, commit: str) -> Launch:
        try:
            return self._bench.build("commit", commit)
        except Failed as failure:
            last_words = failure.detail.strip().rpartition("\n")[2]
            raise _Unusable(commit, f"{failure}: {last_words}") from None


class _Unusable(Exception):
    def __init__(self, commit: str, reason: str) -> None:
        super().__init__(reason)
        self.commit = commit
