"""A calm heap, on which a traced peak of memory repeats."""

import gc
import itertools
import sys
from collections.abc import Iterator
from contextlib import contextmanager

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
