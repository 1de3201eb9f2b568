"""The peak of a process's resident memory, which sees what tracemalloc cannot."""

import ctypes
import gc
import re
import resource
import sys
from collections.abc import Callable
from pathlib import Path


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
