"""The gate from end to end: two revisions in, a report out."""

import dataclasses
import re
import shlex
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from stepbench.gate.builds import Builder
from stepbench.gate.comparison import Selection, compare_subjects
from stepbench.gate.probes import Failed, Launch, Probe, Subject
from stepbench.gate.repository import Repository
from stepbench.gate.verdict import acceptances
from stepbench.gate.verdict.findings import Finding, Report, conclude


class Gate:
    """Checks its input when it is made, before anything is built."""

    def __init__(
        self, base: str, head: str, selection: Selection, progress: Callable[[str], None]
    ) -> None:
        self._selection, self._progress = selection, progress
        self._repository = repository = Repository(Path.cwd())
        commits = (repository.commit(base), repository.commit(head))
        self._report = Report("nothing was measured", *commits)
        self._builder = Builder(repository.config(Path.cwd()))
        file = self._builder.folder / acceptances.FILE
        self._accepted = acceptances.added(*(repository.read(commit, file) for commit in commits))

    def run(self) -> Report:
        report = self._report
        if report.base == report.head:
            report.notes.append("The base and the head are the same commit.")
        if self._repository.git("status", "--porcelain", "--untracked-files=no"):
            report.notes.append("Uncommitted changes were not measured, except to the benchmarks.")
        try:
            with self._builder.lock(), ExitStack() as self._cleanup:
                self._measure()
        except Failed as failure:
            report.reason, report.detail = str(failure), failure.detail
        return report

    def _measure(self) -> None:
        report = self._report
        self._progress("preparing asv's environment, which takes minutes the first time")
        self._builder.create_environment()
        base_failure: Failed | None = None
        try:
            base: Probe | None = self._probe(self._build("base", report.base))
        except Failed as failure:
            base, base_failure = None, failure
        head = self._probe(self._build("head", report.head))
        self._builder.vacate()
        for probe in filter(None, (base, head)):
            probe.start()
        subjects = self._subjects("head", head)
        if not subjects:
            raise Failed("no benchmark is selected")
        try:
            if base:
                self._subjects("base", base)
        except Failed as failure:
            base, base_failure = None, failure

        findings = compare_subjects(subjects, base, head, self._selection, self._progress)
        acceptances.apply(self._accepted, findings)
        report.findings = findings + (self._listed_or_dropped(base, findings) if base else [])
        for finding in report.findings:
            finding.command = self._command(finding.case)
        report.verdict, report.reason = conclude(report.findings)
        if base_failure:
            report.reason, report.detail = str(base_failure), base_failure.detail
        names = {subject.name for subject in head.subjects()}
        report.notes += [
            f"An acceptance names no known case: {entry.case}"
            for entry in self._accepted
            if entry.case not in names
        ]

    def _build(self, side: str, commit: str) -> Launch:
        self._progress(f"building the {side}, {commit[:10]}")
        try:
            return self._builder.build(commit)
        except Failed as failure:
            message = f"the {side} does not build{self._repository.shallow_hint()}"
            raise Failed(message, f"{failure}\n{failure.detail}") from None

    def _probe(self, launch: Launch) -> Probe:
        return self._cleanup.enter_context(closing(Probe(launch)))

    def _subjects(self, side: str, probe: Probe) -> list[Subject]:
        try:
            return list(filter(self._selection.includes, probe.subjects()))
        except Failed as failure:
            message = f"the benchmarks do not import on the {side}: {failure}"
            raise Failed(message, failure.detail) from None

    def _listed_or_dropped(self, base: Probe, findings: list[Finding]) -> list[Finding]:
        """How today's list of cases, which both commits ran, differs from the base's own."""
        suite, repository = self._builder.suite, self._repository
        if repository.git("diff", "--quiet", self._report.base, "--", str(suite)) is not None:
            return []
        own = base.launch.checkout / suite.relative_to(repository.root)
        try:
            probe = self._probe(dataclasses.replace(base.launch, suite=own))
            old = [subject.name for subject in self._subjects("base", probe)]
        except Failed:
            old = []
        today = {finding.case for finding in findings}
        listed = {
            finding.case for finding in findings if finding.verdict in ("new", "skipped", "failing")
        }
        return [
            *(
                Finding(name, "run", "new", note="newly listed")
                for name in sorted(today - {*old} - listed)
            ),
            *(
                Finding(name, "run", "removed", note="no longer listed")
                for name in old
                if name not in today
            ),
        ]

    def _command(self, case: str) -> str:
        pattern = "^" + re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", case) + "$"
        commits = (self._report.base[:12], self._report.head[:12])
        return shlex.join(["stepbench", "compare", *commits, "--bench", pattern])
