"""A long-lived process that runs jobs, and is replaced after a crash or a timeout.

`multiprocessing` pools either fork, which CUDA and threaded BLAS do not survive, or import the
user's script again, which then needs a `__main__` guard. A plain subprocess does neither.
"""

from __future__ import annotations

import fcntl
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from time import monotonic
from typing import Any

import psutil

from stepbench.results.provenance import describe_machine

_THREAD_SETTINGS = [
    f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
] + ["VECLIB_MAXIMUM_THREADS"]
# Starting Python and importing the solver do not count towards a run's timeout.
_SECONDS_TO_LOAD = 120.0
_SECONDS_BETWEEN_LOOKS = 0.05


class WorkerFailed(Exception):
    """The job gave no answer. `status` is `timeout` or `error`; `machine` says where it ran."""

    def __init__(self, status: str, message: str, machine: dict[str, Any] | None = None) -> None:
        self.status, self.message, self.machine = status, message, machine or describe_machine()
        super().__init__(status, message, self.machine)


@dataclass(frozen=True)
class Limits:
    """What one run may use: BLAS threads, wall seconds, and the resident bytes of its process."""

    threads: int = 1
    timeout: float = 3600.0
    memory: int | None = None


class Worker:
    """Calls `job(problem)` in another process. Both come pickled; a problem is sent only once."""

    def __init__(self, limits: Limits, folders: Sequence[str] = ()) -> None:
        self._limits, self._folders = limits, folders
        self._process: subprocess.Popen[bytes] | None = None
        self._problem: bytes | None = None
        self._lock = threading.Lock()
        self._closed = False

    def call(self, job: bytes, problem: bytes) -> Any:
        process = self.start()
        try:
            search_path = [*self._folders, *map(str, sys.path)]
            self._pipe.send((search_path, job))
            self._pipe.send_bytes(b"" if problem is self._problem else problem)
            self._problem = problem
            self._receive(process, max(self._limits.timeout, _SECONDS_TO_LOAD))
            answer = self._receive(process, self._limits.timeout)
        except (EOFError, ConnectionError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            self._stop()
            raise WorkerFailed("error", f"the process {_cause(process.returncode)}") from None
        except WorkerFailed:
            self._stop()
            raise
        if self._share_of_memory(process) > 0.5:  # or the next run would answer for this one
            self._stop()
        return answer

    def close(self) -> None:
        """End the process for good. Safe from another thread, in mid-call."""
        self._closed = True
        self._stop()

    def _receive(self, process: subprocess.Popen[bytes], seconds: float) -> Any:
        deadline = monotonic() + seconds
        while not self._pipe.poll(min(_SECONDS_BETWEEN_LOOKS, seconds)):
            if monotonic() >= deadline:
                raise WorkerFailed("timeout", f"killed after {seconds:g} s")
            if self._share_of_memory(process) > 1:
                limit = f"{(self._limits.memory or 0) / 2**20:,.0f} MiB"
                raise WorkerFailed("error", f"killed for passing the memory limit of {limit}")
        failure, answer = self._pipe.recv()
        if failure:
            raise WorkerFailed("error", failure)
        return answer

    def _share_of_memory(self, process: subprocess.Popen[bytes]) -> float:
        if self._limits.memory:
            with suppress(psutil.Error):
                return psutil.Process(process.pid).memory_info().rss / self._limits.memory
        return 0.0

    def start(self) -> subprocess.Popen[bytes]:
        """Start the process, unless it runs. Called early, it loads while the caller does."""
        with self._lock:
            if self._closed:
                raise WorkerFailed("error", "the worker is closed")
            if self._process:
                return self._process
            self._pipe, far_end = Pipe()
            far_lifeline, self._lifeline = Pipe(duplex=False)
            handles = [far_end.fileno(), far_lifeline.fileno()]
            boot = (
                f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; "
                f"from {__name__} import serve; serve(*{handles})"
            )
            with far_end, far_lifeline:
                self._process = subprocess.Popen(
                    [sys.executable, "-c", boot],
                    env=os.environ | dict.fromkeys(_THREAD_SETTINGS, str(self._limits.threads)),
                    pass_fds=handles,
                    stdin=subprocess.DEVNULL,
                    stdout=2,  # a solver's prints must not mix with the table
                    start_new_session=True,  # so that its children end with it
                )
            return self._process

    def _stop(self) -> None:
        with self._lock:
            process, self._process, self._problem = self._process, None, None
            if process:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def _cause(code: int) -> str:
    return (
        f"was ended by a signal: {signal.strsignal(-code)}" if code < 0 else f"exited with {code}"
    )


def serve(pipe_handle: int, lifeline: int) -> None:
    """The worker's side."""
    _die_with_parent(lifeline)
    os.set_inheritable(pipe_handle, False)
    sys.stdout = sys.stderr
    pipe = Connection(pipe_handle)
    # While the parent is still loading.
    for module in ("stepbench.study.jobs", "stepbench.kernels.matrices"):
        import_module(module)
    problem = None
    answer: tuple[str | None, Any]
    with suppress(EOFError, ConnectionError):
        while True:
            (sys.path[:], job), news = pipe.recv(), pipe.recv_bytes()
            try:
                problem, job = pickle.loads(news) if news else problem, pickle.loads(job)
                del news
                pipe.send((None, None))
                answer = (None, job(problem))
            except Exception as error:
                answer = (f"the run could not start: {type(error).__name__}: {error}", None)
            pipe.send(answer)


def _die_with_parent(lifeline: int) -> None:
    """The kernel sends SIGIO when the parent's end closes, even after `kill -9`.

    On Linux that ends the whole group at once, also inside a compiled loop.
    """
    if sys.platform != "linux":
        signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
