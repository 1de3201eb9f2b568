"""Peaks of memory that repeat: the process's own, and a calm heap for the traced one."""

import ctypes
import gc
import itertools
import re
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_CALLS_BETWEEN_CLEARINGS = 100
_clear_attribute_cache = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache


@contextmanager
def steady_heap() -> Iterator[None]:
    """Keep the interpreter's own leavings out of a traced peak.

    CPython holds on to the attribute names that C code looks up, in slots chosen by address.
    Left to pile up, they move the peak by up to 20 kB from one replay to the next.
    """
    calls = itertools.count()
    gc.collect()  # or the peak would depend on when the collector last ran
    profiler = sys.getprofile()
    sys.setprofile(lambda *_: next(calls) % _CALLS_BETWEEN_CLEARINGS or _clear_attribute_cache())
    try:
        yield
    finally:
        sys.setprofile(profiler)


def process_peak(work: Callable[[], object]) -> int:
    """The most bytes resident while `work` runs; on macOS, since the process began."""
    if sys.platform != "linux":
        work()
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Freed pages and the high-water mark of loading the data would both hide a rise.
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    work()
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)
