"""The gate from end to end: two revisions in, a report out."""

import re
import shlex
from contextlib import ExitStack

from stepbench.gate.comparison import compare_subjects
from stepbench.gate.edits import Edit
from stepbench.gate.probes import Failed, Launch, Subject
from stepbench.gate.sides import Side
from stepbench.gate.verdict import acceptances
from stepbench.gate.verdict.findings import EVERY_CASE, Finding, Report, conclude
from stepbench.gate.workbench import Workbench


class Gate:
    """Checks its input when it is made, before anything is built."""

    def __init__(self, bench: Workbench, base: str, head: str, allow_incomparable: bool) -> None:
        self._bench, self._allow_incomparable = bench, allow_incomparable
        self._report = Report("nothing was measured", base, head)
        file = bench.builder.folder / acceptances.FILE
        before, self._acceptances = (bench.repository.read(commit, file) for commit in (base, head))
        self._accepted = acceptances.added(before, self._acceptances)

    def run(self) -> Report:
        report = self._report
        if report.base == report.head:
            report.notes.append("The base and the head are the same commit.")
        if self._bench.repository.git("status", "--porcelain", "--untracked-files=no"):
            report.notes.append("Uncommitted changes were not measured, except to the benchmarks.")
        try:
            with self._bench.open(), ExitStack() as cleanup:
                self._measure(cleanup)
        except Failed as failure:
            report.reason, report.detail = str(failure), failure.detail
        return report

    def _measure(self, cleanup: ExitStack) -> None:
        report, bench = self._report, self._bench
        launches = self._build_base(), bench.build("head", report.head)
        base = cleanup.enter_context(bench.side(launches[0])) if launches[0] else None
        head = cleanup.enter_context(bench.side(launches[1]))
        subjects = self._selected(head)
        report.findings += compare_subjects(subjects, base, head, bench.selection, bench.progress)
        if base:
            self._compare_lists(base, head, subjects)
        self._excuse()
        for finding in report.findings:
            if finding.case != EVERY_CASE:
                finding.command = reproduction(report.base[:12], report.head[:12], finding.case)
        adds_the_gate = head.has_list and not (base and base.has_list)
        may_all_be_new = adds_the_gate or self._allow_incomparable
        report.verdict, report.reason = conclude(report.findings, may_all_be_new)
        names = {subject.name for subject in head.subjects()} | {f.case for f in report.findings}
        report.notes += [
            f"An acceptance names no known case: {entry.case}"
            for entry in self._accepted
            if entry.case not in names
        ]

    def _selected(self, head: Side) -> list[Subject]:
        try:
            subjects = list(filter(self._bench.selection.includes, head.subjects()))
        except Failed as failure:
            message = f"the benchmarks do not import on the head: {failure}"
            raise Failed(message, failure.detail) from None
        if not subjects:
            raise Failed("no benchmark is selected")
        return subjects

    def _build_base(self) -> Launch | None:
        bench, commit = self._bench, self._report.base
        try:
            return bench.build("base", commit)
        except Failed as failure:
            # The commit that adds the gate may also be the one that makes a package.
            files = [bench.builder.suite / "__init__.py", *bench.builder.build_files]
            if not bench.builder.build_files or bench.repository.has_any(commit, files):
                self._lose_base(str(failure), failure)
            return None

    def _lose_base(self, note: str, failure: Failed) -> None:
        self._report.findings.append(Finding(EVERY_CASE, "base", "unbuilt", note=note))
        self._report.detail = failure.detail

    def _compare_lists(self, base: Side, head: Side, selected: list[Subject]) -> None:
        """How today's list of cases, which both commits ran, differs from the base's own."""
        report = self._report
        try:
            old = {subject.name: subject for subject in base.own_subjects()}
        except Failed as failure:
            self._lose_base(f"the base's own cases do not import: {failure}", failure)
            return
        noted = {finding.case for finding in report.findings if finding.metric == "run"}
        # A case that is younger than both commits is no news of the head's.
        is_current = head.has_list and report.head == self._bench.repository.git(
            "rev-parse", "HEAD"
        )
        looser = []
        for subject in selected:
            if (before := old.pop(subject.name, None)) is None:
                if subject.name not in noted and (is_current or subject.name in head.listed):
                    report.findings.append(Finding(subject.name, "run", "new", note="newly listed"))
            elif (edit := Edit(before, subject)).changes:
                report.notes.append(f"Edited: {subject.name}: {edit}")
                report.findings += edit.dropped()
                looser += [edit] * edit.is_looser
        if looser:
            self._undo(looser, base, head)
        kept = {subject.name for subject in head.subjects()}
        report.findings += [
            Finding(name, "run", "removed", note="no longer listed")
            for name, subject in old.items()
            if name not in kept and self._bench.selection.includes(subject)
        ]

    def _undo(self, edits: list[Edit], base: Side, head: Side) -> None:
        bench, findings = self._bench, self._report.findings
        bench.progress("comparing the edited cases on the base's settings too")
        subjects = [edit.undone() for edit in edits]
        former = compare_subjects(subjects, base, head, bench.selection, bench.progress)
        for edit in edits:
            findings += edit.hidden(former, findings)

    def _excuse(self) -> None:
        findings = self._report.findings
        acceptances.apply(self._accepted, findings)
        acceptances.excuse_known_failures(self._acceptances, findings)
        for finding in findings if self._allow_incomparable else []:
            if finding.is_lost and finding.verdict in ("not comparable", "failing"):
                finding.excuse = "--allow-incomparable"


def reproduction(base: str, head: str, case: str) -> str:
    """The command that compares one case."""
    pattern = "^" + re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", case) + "$"
    return shlex.join(["stepbench", "compare", base, head, "--bench", pattern])
