"""Share the rows of a compiled loop among the threads that a run may use."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from stepbench.core.points import Array

# What a thread must have to do to repay its start, in bytes that the loop reads from factors.
_LEAST_BYTES = 8_000_000

_Result = TypeVar("_Result")


def over_rows(work: Callable[[int, int], _Result], starts: Array, weight: int) -> list[_Result]:
    """The results of `work(first, end)` on stretches of rows with about as many entries each.

    Row i has the entries from `starts[i]` on, and each reads `weight` bytes. The threads are
    those of OMP_NUM_THREADS, which a study sets to its `threads`; without it, there is one.
    """
    allowed, rows = os.environ.get("OMP_NUM_THREADS", ""), len(starts) - 1
    entries = int(starts[-1]) if allowed.isdecimal() and int(allowed) > 1 else 0
    if (threads := min(int(allowed), entries * weight // _LEAST_BYTES) if entries else 1) < 2:
        return [work(0, rows)]
    shares = (np.arange(1, threads) * entries // threads).astype(starts.dtype)
    own, *others = pairwise([0, *np.searchsorted(starts, shares).tolist(), rows])
    # The threads end here: a worker in which one is left running would be replaced.
    with ThreadPoolExecutor(len(others)) as pool:
        promised = [pool.submit(work, *stretch) for stretch in others]
        return [work(*own), *(result.result() for result in promised)]
