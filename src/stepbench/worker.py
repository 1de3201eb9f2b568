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
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

_THREAD_SETTINGS = [
    f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
] + ["VECLIB_MAXIMUM_THREADS"]
# Starting Python and importing the solver do not count towards a run's timeout.
_SECONDS_TO_LOAD = 120.0


class WorkerFailed(Exception):
    """The job gave no answer. `status` is `timeout` or `error`."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


class Worker:
    """Calls `job(shared)` in another process. `shared` is sent again only when it changes."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._process: subprocess.Popen[bytes] | None = None
        self._shared: object = None
        self._lock = threading.Lock()
        self._closed = False

    def call(self, job: Any, shared: object, timeout: float) -> Any:
        process = self._process or self._start()
        try:
            news = [] if shared is self._shared else [shared]
            self._pipe.send_bytes(cloudpickle.dumps((job, news)))
            self._shared = shared
            self._receive(max(timeout, _SECONDS_TO_LOAD))
            return self._receive(timeout)
        except (EOFError, ConnectionError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            self._stop()
            raise WorkerFailed("error", f"the process {_cause(process.returncode)}") from None
        except WorkerFailed:
            self._stop()
            raise

    def close(self) -> None:
        """End the process for good. Safe from another thread, in mid-call."""
        self._closed = True
        self._stop()

    def _receive(self, seconds: float) -> Any:
        if not self._pipe.poll(min(seconds, 2e6)):  # poll takes no more
            raise WorkerFailed("timeout", f"killed after {seconds:g} s")
        failure, answer = self._pipe.recv()
        if failure:
            raise WorkerFailed("error", failure)
        return answer

    def _start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise WorkerFailed("error", "the worker is closed")
            self._pipe, far_end = Pipe()
            far_lifeline, self._lifeline = Pipe(duplex=False)
            handles = [far_end.fileno(), far_lifeline.fileno()]
            boot = (
                f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; "
                f"from stepbench.worker import serve; serve(*{handles})"
            )
            with far_end, far_lifeline:
                self._process = subprocess.Popen(
                    [sys.executable, "-c", boot],
                    env=os.environ | dict.fromkeys(_THREAD_SETTINGS, str(self._threads)),
                    pass_fds=handles,
                    stdin=subprocess.DEVNULL,
                    stdout=2,  # a solver's prints must not mix with the table
                    start_new_session=True,  # so that its children end with it
                )
            return self._process

    def _stop(self) -> None:
        with self._lock:
            process, self._process, self._shared = self._process, None, None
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
    shared = None
    with suppress(EOFError, ConnectionError):
        while True:
            message = pipe.recv_bytes()
            try:
                job, news = pickle.loads(message)
            except Exception as error:
                pipe.send((f"the worker could not load the run: {error!r}", None))
                continue
            shared = news.pop() if news else shared
            del message
            pipe.send((None, None))
            pipe.send((None, job(shared)))


def _die_with_parent(lifeline: int) -> None:
    """The kernel sends SIGIO when the parent's end closes, even after `kill -9`.

    On Linux that ends the whole group at once, also inside a compiled loop.
    """
    if sys.platform != "linux":
        signal.signal(signal.SIGIO, lambda *_: os.killpg(0, signal.SIGKILL))
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
