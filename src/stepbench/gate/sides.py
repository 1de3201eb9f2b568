"""One built commit, with today's list of cases and its own."""

import dataclasses
import hashlib
from functools import cached_property
from pathlib import Path

from stepbench.gate.probes import Failed, Launch, Probe, Subject
from stepbench.gate.survey import Survey, survey


class Side:
    """Today's cases are run. One that fails or misses, as before a rename or a change of the
    library's conventions, is taken from the own list.

    `own` launches the commit's own list of cases, if it has one.
    """

    def __init__(self, launch: Launch, own: Launch | None) -> None:
        self.today, self.has_list = Probe(launch), own is not None
        self._is_same = own is None or digest_of(own.suite) == digest_of(launch.suite)
        self._own = Probe(own) if own else self.today
        self._listings: dict[Probe, list[Subject] | Failed] = {}

    def subjects(self) -> list[Subject]:
        """Today's, as this commit imports them. Raises `Failed` if it cannot."""
        return self._listing(self.today)

    def own_subjects(self) -> list[Subject]:
        """Those that the commit itself listed. Raises `Failed` if they do not import."""
        return self._listing(self.today if self._is_same else self._own) if self.has_list else []

    @cached_property
    def listed(self) -> set[str]:
        try:
            return {subject.name for subject in self.own_subjects()}
        except Failed:
            return set()

    def survey(self, subject: Subject, deterministic: bool, base: Survey | None) -> Survey:
        found = Survey(self.today, {"lacks": "this commit does not list it"})
        try:
            if any(subject.name == known.name for known in self.subjects()):
                found = survey(self.today, subject, deterministic, base)
        except Failed as failure:
            found = Survey(self.today, failure=failure)
        if found.ran and not found.misses:
            return found
        if subject.name not in self.listed:
            found.may_be_misfit = subject.has_glue
            return found
        if self._is_same and not subject.has_glue:  # which may lie outside the suite
            return found
        own = survey(self._own, subject, deterministic, base)
        found.may_be_misfit = subject.has_glue and "prepare" not in own.answers
        return own if own.ran or (own.failure and found.lacks) else found

    def close(self) -> None:
        self.today.close()
        self._own.close()

    def _listing(self, probe: Probe) -> list[Subject]:
        if probe not in self._listings:
            try:
                self._listings[probe] = probe.subjects()
            except Failed as failure:
                self._listings[probe] = failure
        if isinstance(listing := self._listings[probe], Failed):
            raise listing
        return listing


def own_launch(launch: Launch, root: Path) -> Launch | None:
    """The launch with the commit's files in the place of the working tree's, if it has a suite."""
    folder = Path(launch.variables["ASV_CONF_DIR"]).resolve()
    if not launch.suite.is_relative_to(root):
        return None
    suite, folder = (launch.checkout / path.relative_to(root) for path in (launch.suite, folder))
    if not (suite / "__init__.py").is_file():
        return None
    variables = launch.variables | {"ASV_CONF_DIR": str(folder)}
    return dataclasses.replace(launch, suite=suite, variables=variables)


def digest_of(suite: Path) -> str:
    """Of a folder's files, without bytecode."""
    digest = hashlib.sha256()
    for file in sorted(suite.rglob("*")):
        if file.is_file() and "__pycache__" not in file.relative_to(suite).parts:
            digest.update(bytes(file.relative_to(suite)) + b"\0" + file.read_bytes())
    return digest.hexdigest()
