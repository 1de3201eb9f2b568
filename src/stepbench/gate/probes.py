"""The gate's end of a probe: a process that measures one commit on request."""

from __future__ import annotations

import os
import signal
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stepbench.core.supervisor import Supervisor, cause_of_end

_SECONDS_TO_IMPORT = 300.0
# How long after its own alarm a process is taken to have ignored it.
_SECONDS_OF_GRACE = 10.0


class Failed(Exception):
    """A commit did not build, import or run. `detail` holds the output or the traceback.

    An accident, such as a missing library or file, need not be the commit's fault.
    """

    def __init__(
        self, message: str, detail: str = "", probe: Probe | None = None, is_accident: bool = False
    ) -> None:
        super().__init__(message)
        self.detail, self.probe, self.is_accident = detail, probe, is_accident


@dataclass(frozen=True)
class Launch:
    """How to run a suite of benchmarks against one commit."""

    python: str
    variables: dict[str, str]
    suite: Path
    checkout: Path
    default_timeout: float


@dataclass(frozen=True)
class Subject:
    """A tracked case, or another asv benchmark with one choice of parameters."""

    name: str
    kind: str
    #: The names of its benchmarks in asv, and of those among them that take a time.
    asv_names: list[str]
    asv_timings: list[str]
    timeout: float
    #: Those of a case's fields that say what is asked of the solver, such as `target`.
    settings: dict[str, Any] = field(default_factory=dict)
    timed: bool = False
    metrics: Sequence[str] | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    #: The user's numbers that the case names, each with "higher" or "lower" for what is better.
    own_numbers: Mapping[str, str] = field(default_factory=dict)
    #: Whether its solver comes from the working tree, and so may not fit another commit.
    has_glue: bool = False
    #: Whether its settings are the base's, which today's change is not to blame for.
    is_former: bool = False

    def judges(self, metric: str) -> bool:
        return self.metrics is None or metric in self.metrics


class Probe:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self._running = False
        self._subjects: list[Subject] = []
        self._forked = False

    def start(self) -> None:
        """Begin to import the suite in a new process, without waiting for it."""
        self.close()
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._output = Path(self._scratch.name, "output")
        launch, script = self.launch, Path(__file__).with_name("probe.py")
        command = [launch.python, "-P", script, launch.suite, launch.default_timeout]
        with self._output.open("ab") as output:
            self._child = Supervisor(command, output, env=launch.variables, cwd=self._scratch.name)
        self._running = True

    def subjects(self) -> list[Subject]:
        if not self._running:
            self.start()
        if not self._subjects:
            self._subjects = [Subject(**facts) for facts in self.receive(_SECONDS_TO_IMPORT)]
        return self._subjects

    @contextmanager
    def fork(self, subject: Subject) -> Iterator[None]:
        """A process of its own for that subject, with its settings, which `call` then talks to."""
        self.subjects()
        os.truncate(self._output, 0)
        self._child.pipe.send(("fork", subject.name))
        self._forked = True
        try:
            if subject.settings:
                # These also say which of the problem's measures a case reports.
                choices = {"metrics": subject.metrics, "thresholds": subject.thresholds}
                settings = subject.settings | (choices if subject.is_former else {})
                self.call("adopt", settings, seconds=subject.timeout)
            yield
        except KeyboardInterrupt:
            self.close()
            raise
        finally:
            if self._forked:
                self._child.pipe.send(None)
            while self._forked:  # past any answer that nobody waited for
                with suppress(Failed):
                    self.receive(_SECONDS_OF_GRACE)

    def call(self, method: str, *arguments: Any, seconds: float) -> Any:
        self.send(method, *arguments, seconds=seconds)
        return self.receive(seconds)

    def send(self, method: str, *arguments: Any, seconds: float) -> None:
        self._child.pipe.send((method, arguments, seconds))

    def close(self) -> None:
        running, self._running, self._subjects, self._forked = self._running, False, [], False
        if running:
            self._child.stop()
            self._scratch.cleanup()

    def receive(self, seconds: float) -> Any:
        hang = f"hangs: no answer within {seconds:.0f} s"
        try:
            kind, content = self._child.receive(seconds + _SECONDS_OF_GRACE)
        except TimeoutError:
            self.close()
            raise Failed(hang, "", self) from None
        except EOFError as end:
            output = self._printed()
            self.close()
            raise Failed(output.rpartition("\n")[2] or f"its process {end}", output, self) from None
        if kind == "error":
            raise Failed(content[0], content[1], self, content[2])
        if kind == "ended":
            self._forked = False
            message = hang if content == -signal.SIGALRM else f"crashes: it {cause_of_end(content)}"
            raise Failed(message, self._printed(), self)
        return content

    def _printed(self) -> str:
        return self._output.read_text(errors="replace").strip()
