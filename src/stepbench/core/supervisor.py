"""A child process that answers over a pipe, and that neither hangs its parent nor outlives it."""

import fcntl
import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Pipe
from time import monotonic
from typing import Any

_SECONDS_BETWEEN_LOOKS = 0.05


class Supervisor:
    """Starts `command`, with the number of the child's end of the pipe as a last argument."""

    def __init__(self, command: Sequence[object], output: Any, **settings: Any) -> None:
        self.pipe, far_end = Pipe()
        far_lifeline, self._lifeline = Pipe(duplex=False)
        with far_end, far_lifeline:
            self.process = subprocess.Popen(
                [*map(str, command), str(far_end.fileno())],
                pass_fds=[far_end.fileno(), far_lifeline.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # so that its children end with it
                **settings,
            )
            # The kernel sends SIGIO when our end closes, even after `kill -9`. On Linux that ends
            # the whole group at once, also inside a compiled loop.
            fcntl.fcntl(far_lifeline, fcntl.F_SETOWN, -self.process.pid)
            fcntl.fcntl(far_lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def receive(self, seconds: float, look: Callable[[], object] = lambda: None) -> Any:
        """The next message, or TimeoutError, or EOFError. `look` is called while it waits."""
        deadline = monotonic() + seconds
        while not self.pipe.poll(min(_SECONDS_BETWEEN_LOOKS, seconds)):
            if monotonic() >= deadline:
                raise TimeoutError
            look()
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
            raise EOFError(cause_of_end(self.stop())) from None

    def stop(self) -> int:
        """End the process and its children. Returns its exit status."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        return self.process.wait()


def cause_of_end(code: int) -> str:
    return (
        f"was ended by a signal: {signal.strsignal(-code)}" if code < 0 else f"exited with {code}"
    )
