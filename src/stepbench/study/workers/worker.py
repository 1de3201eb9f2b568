"""A long-lived process that runs jobs, and is replaced after a crash or a timeout.

`multiprocessing` pools either fork, which CUDA and threaded BLAS do not survive, or import the
user's script again, which then needs a `__main__` guard. A plain subprocess does neither.
"""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from multiprocessing.connection import Connection
from typing import IO, Any

import psutil

from stepbench.core.errors import explain
from stepbench.core.gpus import Gpu
from stepbench.core.status import Status
from stepbench.core.supervisor import Supervisor
from stepbench.kernels.threads import end_threads
from stepbench.measure.helpers import has_children
from stepbench.results.provenance import describe_machine
from stepbench.study.workers import variables

# Starting Python and importing the solver do not count towards a run's timeout.
_SECONDS_TO_LOAD = 120.0


class WorkerFailed(Exception):
    """The job gave no answer. `status` is `timeout` or `error`; `machine` says where it ran."""

    def __init__(self, status: Status, message: str, machine: dict[str, Any] | None = None) -> None:
        self.status, self.message, self.machine = status, message, machine or describe_machine()
        super().__init__(status, message, self.machine)


@dataclass(frozen=True)
class Limits:
    """What one run may use: BLAS threads, wall seconds, and the resident bytes of its process."""

    threads: int = 1
    timeout: float = 3600.0
    memory: int | None = None
    #: Whether it takes a GPU for itself.
    on_gpu: bool = False
    switches: Mapping[str, str] = field(default_factory=variables.switches)


class Worker:
    """Calls `job(problem)` in another process. Both come pickled; a problem is sent only once.

    It imports from `path` and works in `folder`, which by default are those of this process.
    """

    def __init__(self, limits: Limits, path: Sequence[str] = (), folder: str | None = None) -> None:
        self._limits, self._path, self._folder = limits, path, folder
        self._child: Supervisor | None = None
        self._problem: bytes | None = None
        self._lock = threading.Lock()
        self._closed = False
        self.gpu: Gpu | None = None

    def move_to(self, gpu: Gpu | None) -> None:
        """Let the next jobs see only this GPU, and free the memory held on another."""
        if self._closed:
            raise WorkerFailed(Status.ERROR, "the worker is closed")
        if gpu != self.gpu:
            self._stop()
            self.gpu = gpu

    def call(self, job: bytes, problem: bytes) -> Any:
        child = self.start()
        try:
            news = b"" if problem == self._problem else problem
            with suppress(ConnectionError):  # `receive` says how it ended
                child.pipe.send((self._search_path(), job, len(news)))
                with _stream(child.pipe, "wb") as stream:
                    stream.write(news)
            self._problem = problem
            self._receive(child, max(self._limits.timeout, _SECONDS_TO_LOAD))
            answer, has_left_work = self._receive(child, self._limits.timeout)
        except WorkerFailed:
            self._stop()
            raise
        # Or the next run would answer for this one.
        if has_left_work or self._share_of_memory(child) > 0.5:
            self._stop()
        return answer

    def close(self) -> None:
        """End the process for good. Safe from another thread, in mid-call."""
        self._closed = True
        self._stop()

    def _search_path(self) -> list[str]:
        return list(map(str, self._path or sys.path))

    def _receive(self, child: Supervisor, seconds: float) -> Any:
        def look() -> None:
            if self._share_of_memory(child) > 1:
                limit = f"{(self._limits.memory or 0) / 2**20:,.0f} MiB"
                raise WorkerFailed(Status.ERROR, f"killed for passing the memory limit of {limit}")

        try:
            failure, answer = child.receive(seconds, look)
        except TimeoutError:
            raise WorkerFailed(Status.TIMEOUT, f"killed after {seconds:g} s") from None
        except EOFError as end:
            failure = f"the process {end}"
        if failure:
            raise WorkerFailed(Status.ERROR, failure)
        return answer

    def _share_of_memory(self, child: Supervisor) -> float:
        if self._limits.memory:
            with suppress(psutil.Error):
                return psutil.Process(child.process.pid).memory_info().rss / self._limits.memory
        return 0.0

    def start(self) -> Supervisor:
        """Start the process, unless it runs. Called early, it loads while the caller does."""
        boot = (
            f"import sys; sys.path[:] = {self._search_path()!r}; "
            f"from {__name__} import serve; serve(int(sys.argv.pop()))"
        )
        gpu = self.gpu.selector if self.gpu else None
        environment = variables.for_worker(self._limits.switches, self._limits.threads, gpu)
        with self._lock:
            if self._closed:
                raise WorkerFailed(Status.ERROR, "the worker is closed")
            # To standard error, since a solver's prints must not mix with the table.
            self._child = self._child or Supervisor(
                [sys.executable, "-c", boot],
                output=2,
                cwd=self._folder,
                env=environment | ({"PWD": self._folder} if self._folder else {}),
            )
            return self._child

    def _stop(self) -> None:
        with self._lock:
            child, self._child, self._problem = self._child, None, None
            if child:
                child.stop()


def _stream(pipe: Connection, mode: str) -> IO[bytes]:
    """For data, which a message would copy several times on its way."""
    return open(pipe.fileno(), mode, closefd=False)


def serve(pipe_handle: int) -> None:
    """The worker's side."""
    if sys.platform != "linux":  # where the supervisor's SIGIO would be ignored
        signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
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
            sys.path[:], job, size = pipe.recv()
            with _stream(pipe, "rb") as stream:
                news = stream.read(size)
            try:
                problem, job = pickle.loads(news) if news else problem, pickle.loads(job)
                del news
                pipe.send((None, None))
                result = job(problem)
                end_threads()  # any that remain are the solver's
                answer = (None, (result, threading.active_count() > 1 or has_children()))
            except Exception as error:
                answer = (f"the run could not start: {explain(error)}", None)
            pipe.send(answer)
