"""The threads and child processes that work for a solver, as Linux shows them in /proc."""

import os
import resource
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import thread_time

_SECONDS_BETWEEN_SAMPLES = 0.001
# Sampling takes at most this share of a core.
_SAMPLING_SHARE = 0.2


def read_proc(path: str) -> bytes:
    """A file below /proc; empty if its process is gone, or the system has no such file."""
    with suppress(OSError):
        handle = os.open(f"/proc/{path}", os.O_RDONLY)
        try:
            return os.read(handle, 2**14)
        finally:
            os.close(handle)
    return b""


def _numbered(folder: str) -> set[int]:
    with suppress(OSError):
        return {int(name) for name in os.listdir(f"/proc/{folder}") if name.isdigit()}  # noqa: PTH208
    return set()


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):  # macOS has `waitid` from Python 3.13
        return False
    return True


def ended_children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Helpers:
    """Follows this process's other threads, and its descendants.

    Unless the process is a worker, children that it has already are not the solver's.
    """

    def __init__(self, is_worker: bool = False) -> None:
        #: Whether the solver was seen with a child, so that its runs must be sampled.
        self.has_had_children = False
        #: Whether helpers were seen to work, so that the clock must look at them.
        self.are_at_work = False
        self.is_worker = is_worker
        #: Each living descendant, with its parent.
        self.children: dict[int, int] = {}
        #: Over all looks: the helpers' seconds on a core, and in the queue for one.
        self.running = self.queued = 0.0
        #: The part of `running` that belongs to living children; the sampler's own seconds.
        self.running_in_children = self.sampling = 0.0
        self.lock = threading.RLock()
        self._judged = _numbered("") if has_children() and not is_worker else set()
        self._tasks: dict[int, tuple[float, float]] = {}
        self._not_helpers = {threading.get_native_id()}

    def find_children(self) -> dict[int, int]:
        if not has_children():
            self.children = {}
            return {}
        with self.lock:
            living = _numbered("")
            children = {pid: parent for pid, parent in self.children.items() if pid in living}
            for pid in sorted(living - self._judged):
                fields = read_proc(f"{pid}/stat").rpartition(b")")[2].split()
                if fields and ((parent := int(fields[1])) == os.getpid() or parent in children):
                    children[pid] = parent
            self._judged, self.children = living, children
            return children

    def look(self) -> None:
        """Bring the helpers' seconds up to date."""
        with self.lock:
            tasks, self.running_in_children = {}, 0.0
            for pid in [os.getpid(), *self.find_children()]:
                for task in _numbered(f"{pid}/task") - self._not_helpers:
                    if fields := read_proc(f"{pid}/task/{task}/schedstat").split():
                        running, queued = tasks[task] = int(fields[0]) / 1e9, int(fields[1]) / 1e9
                        before = self._tasks.get(task, (0.0, 0.0))
                        self.running += running - before[0]
                        self.queued += queued - before[1]
                        self.running_in_children += running * (pid in self.children)
            self._tasks = tasks

    @contextmanager
    def sampled(self, sample: Callable[[], object]) -> Iterator[None]:
        """Look, and call `sample`, every few milliseconds: a child may end between checkpoints.

        The thread that does so would slow a solver in Python, so only those with children get it.
        """
        done = threading.Event()

        def keep_sampling() -> None:
            self._not_helpers.add(threading.get_native_id())
            spent = cost = usual = 0.0
            while not done.wait(max(_SECONDS_BETWEEN_SAMPLES, usual / _SAMPLING_SHARE)):
                with self.lock:
                    self.look()
                    sample()
                    usual, cost = cost, thread_time() - spent
                    usual = min(usual, cost)  # one slow sample must not delay the next
                    spent, self.sampling = spent + cost, self.sampling + cost

        thread = threading.Thread(target=keep_sampling, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
