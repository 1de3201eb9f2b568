"""The most memory that a solver holds at once, in its process and in its children.

The kernel keeps a high-water mark of each process's resident pages, so a peak is seen however
brief it is and whoever allocated it. The mark is reset whenever the solver resumes.
"""

import ctypes
import gc
import math
import os
import resource
from functools import cache, lru_cache
from time import monotonic

from stepbench.core.backend import Backend
from stepbench.measure.helpers import Helpers, read_proc

# Resident memory is counted roughly, and the allocator's holes or one huge page add this much.
_NOISE = 5 * 2**19
# The referee may leave so many free bytes in the heap before they are released.
_LEAST_SLACK = 3 * 2**18
# A page that was given back costs about this much to get again.
_SECONDS_PER_BYTE = 3e-10
# The share of the peak that the referee's leavings may hide, and of the time that clearing may add.
_TOLERATED = 0.03
# Counting the pages that a fork still shares with its parent takes milliseconds.
_SECONDS_BETWEEN_COUNTS = 0.05
_NO_EXEC_SINCE_FORK = 0x40  # among a process's flags


def peak_of(traced: float, resident: float) -> float:
    """Tracing is exact but misses C libraries, so it stands unless the pages show more.

    Where it gave NaN, the pages must show more than their noise.
    """
    return traced if resident <= (0 if math.isnan(traced) else traced) + _NOISE else resident


@lru_cache(maxsize=1)
def freeze_imports(modules: int) -> None:
    """Spare later collections what is imported, whenever the number of `modules` has changed."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


class MemoryMeter:
    """`peak` is the most bytes beyond those held at `begin`; NaN if the system does not tell."""

    def __init__(self, helpers: Helpers, backend: Backend) -> None:
        self.peak = 0.0 if _reset_mark() else math.nan
        self._helpers, self._backend = helpers, backend
        self._is_running = False
        self.begin()

    def begin(self) -> None:
        """Take what is held now as the floor."""
        gc.collect()
        _release_free_pages()  # or the solver would fill them unseen
        with self._helpers.lock:
            self._children: dict[int, _Child] = {}
            self._in_children()  # which resets their marks
            self._floors = self._in_children()
        self._device_floor = self._backend.device_memory()
        self._floor = self._at_pause = _resident()[0]
        # What came while the meter was paused: in all, and since free pages were last released.
        self._aside = self._slack = self._rises = 0
        self._released_at, self._faults = 0.0, -1

    def resume(self, seconds: float) -> None:
        """Go on, after that many `seconds` of the solver's."""
        if math.isnan(self.peak) or _page_faults() == self._faults:
            self._is_running = not math.isnan(self.peak)
            return
        held = _resident()[0]
        self._slack += held - self._at_pause
        # Releasing takes the solver's free pages too, and it would fetch them on its clock.
        is_cheap = self.peak * _SECONDS_PER_BYTE <= _TOLERATED * (seconds - self._released_at)
        # One that keeps growing fetches pages anyway, and would fill the referee's unseen.
        is_growing = self._rises > 2
        if self._slack > max(_LEAST_SLACK, _TOLERATED * self.peak) and (
            is_cheap or is_growing or self._slack > self.peak
        ):
            _release_free_pages()
            held, self._slack, self._released_at = _resident()[0], 0, seconds
        with self._helpers.lock:
            self._aside = max(0, self._aside + held - self._at_pause)
            self._is_running = _reset_mark()

    def pause(self) -> None:
        with self._helpers.lock:
            before = self.peak
            self.sample()
            self._rises = self._rises + 1 if self.peak > 1.01 * before else 0
            self._is_running = False

    def sample(self) -> None:
        if not self._is_running:
            return
        self._faults = _page_faults()
        self._at_pause, mark = _resident()
        beyond = self._backend.device_memory() - self._device_floor
        for pid, held in self._in_children().items():
            beyond += max(0, held - self._floors.get(pid, 0))
        self.peak = max(self.peak, mark - self._floor - self._aside + beyond)
        if mark > self._at_pause:
            _reset_mark()

    def process_peak(self) -> float:
        """With all that the process held before; on macOS, the most since it began."""
        if math.isnan(self.peak):
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return self._floor + self.peak + _bytes(read_proc("self/status"), b"RssFile")

    def _in_children(self) -> dict[int, int]:
        """The most that each child has held alone since the last sample."""
        self._children = {
            pid: self._children.get(pid) or _Child(pid, parent)
            for pid, parent in self._helpers.children.items()
        }
        return {pid: child.most_since() for pid, child in self._children.items()}


class _Child:
    def __init__(self, pid: int, parent: int) -> None:
        self._pid, self._parent = pid, parent
        self._shared, self._counted_at = 0, -math.inf

    def most_since(self) -> int:
        """The most bytes that it has held since it was last asked, less those that it shares."""
        pid, parent = self._pid, self._parent
        fields = read_proc(f"{pid}/stat").rpartition(b")")[2].split()
        is_fork = bool(fields) and int(fields[6]) & _NO_EXEC_SINCE_FORK
        if is_fork:
            before, own, after = (read_proc(f"{which}/statm") for which in (parent, pid, parent))
            if own in (before, after):  # after a vfork, it is still in its parent's memory
                return 0
            if monotonic() > self._counted_at + _SECONDS_BETWEEN_COUNTS:
                pages = read_proc(f"{pid}/smaps_rollup")
                self._shared = _bytes(pages, b"Shared_Dirty") or self._shared or _resident()[0]
                self._counted_at = monotonic()
        most = _resident(pid)[1]
        _reset_mark(pid)
        return max(0, most - (self._shared if is_fork else 0))


def _resident(pid: int | str = "self") -> tuple[int, int]:
    """A process's resident bytes and their high-water mark, less libraries and mapped files."""
    status = read_proc(f"{pid}/status")
    files = _bytes(status, b"RssFile")
    return _bytes(status, b"VmRSS") - files, _bytes(status, b"VmHWM") - files


def _bytes(text: bytes, field: bytes) -> int:
    return 1024 * int(text.partition(field + b":")[2].partition(b"kB")[0] or 0)


def _page_faults() -> int:
    """While this stays the same, the process has not grown."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_minflt + usage.ru_majflt


def _reset_mark(pid: int | str = "self") -> bool:
    try:
        handle = os.open(f"/proc/{pid}/clear_refs", os.O_WRONLY)
        try:
            return bool(os.write(handle, b"5"))
        finally:
            os.close(handle)
    except OSError:
        return False


def _release_free_pages() -> None:
    if trim := getattr(_libc(), "malloc_trim", None):
        trim(0)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
