"""The gate's end of a probe: a process that measures one commit on request."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

_SECONDS_TO_IMPORT = 300.0
# How long after its own alarm a process is taken to have ignored it.
_SECONDS_OF_GRACE = 10.0


class Failed(Exception):
    """A commit did not build, import or run. `detail` holds the output or the traceback."""

    def __init__(self, message: str, detail: str = "", probe: Probe | None = None) -> None:
        super().__init__(message)
        self.detail, self.probe = detail, probe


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
    asv_names: list[str]
    timeout: float
    target: float = 0.0
    seeds: int = 1
    timed: bool = False


class Probe:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self._process: subprocess.Popen[bytes] | None = None
        self._subjects: list[Subject] = []
        self._forked = False

    def start(self) -> None:
        """Begin to import the suite in a new process, without waiting for it."""
        self.close()
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._output = Path(self._scratch.name, "output")
        self._pipe, far_end = Pipe()
        script = Path(__file__).with_name("probe.py")
        arguments = (far_end.fileno(), self.launch.suite, self.launch.default_timeout)
        with far_end, self._output.open("ab") as output:
            self._process = subprocess.Popen(
                [self.launch.python, "-P", script, *map(str, arguments)],
                env=self.launch.variables,
                cwd=self._scratch.name,
                pass_fds=[far_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # so that its children end with it
            )

    def subjects(self) -> list[Subject]:
        if not self._process:
            self.start()
        if not self._subjects:
            self._subjects = [Subject(**facts) for facts in self.receive(_SECONDS_TO_IMPORT)]
        return self._subjects

    @contextmanager
    def fork(self, name: str) -> Iterator[None]:
        """A process of its own for that subject, which `call` then talks to."""
        self.subjects()
        os.truncate(self._output, 0)
        self._pipe.send(("fork", name))
        self._forked = True
        try:
            yield
        except KeyboardInterrupt:
            self.close()
            raise
        finally:
            if self._forked:
                self._pipe.send(None)
            while self._forked:  # past any answer that nobody waited for
                with suppress(Failed):
                    self.receive(_SECONDS_OF_GRACE)

    def call(self, method: str, *arguments: Any, seconds: float) -> Any:
        self.send(method, *arguments, seconds=seconds)
        return self.receive(seconds)

    def send(self, method: str, *arguments: Any, seconds: float) -> None:
        self._pipe.send((method, arguments, seconds))

    def close(self) -> None:
        process, self._process, self._subjects, self._forked = self._process, None, [], False
        if process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            self._pipe.close()
            self._scratch.cleanup()

    def receive(self, seconds: float) -> Any:
        hang = f"hangs: no answer within {seconds:.0f} s"
        if not self._pipe.poll(seconds + _SECONDS_OF_GRACE):
            self.close()
            raise Failed(hang, "", self)
        try:
            kind, content = self._pipe.recv()
        except (EOFError, ConnectionError):
            output = self._printed()
            self.close()
            raise Failed(output.rpartition("\n")[2] or "its process ended", output, self) from None
        if kind == "error":
            raise Failed(content[0], content[1], self)
        if kind == "ended":
            self._forked = False
            cause = signal.strsignal(-content) if content < 0 else f"exit status {content}"
            message = hang if content == -signal.SIGALRM else f"crashes: {cause}"
            raise Failed(message, self._printed(), self)
        return content

    def _printed(self) -> str:
        return self._output.read_text(errors="replace").strip()
