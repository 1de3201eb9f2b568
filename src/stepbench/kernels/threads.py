"""Share a compiled loop among the threads that a run may use.

The stretches depend only on the input and the number of threads, and so do the results.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from stepbench.core.points import Array

# What a thread must have to do to repay its waking, in bytes that the loop reads from a cache.
_LEAST_BYTES = 12_000_000
#: A byte that is copied from one large array to another costs about so many of those.
PASS = 8

_Result = TypeVar("_Result")
_is_blas_serial = ContextVar("is_blas_serial", default=False)
# By size. They are kept, as a thread takes three times as long to start as to wake.
_pools: dict[int, ThreadPoolExecutor] = {}
os.register_at_fork(after_in_child=_pools.clear)


def allowed_threads() -> int:
    """OMP_NUM_THREADS, which a study sets to its `threads`; without it, one."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(allowed), 1) if allowed.isdecimal() else 1


def over_rows(
    work: Callable[[int, int], _Result], starts: Array, weight: int, own_bytes: int = 0
) -> list[_Result]:
    """The results of `work(first, end)` on stretches of rows with about as many entries each.

    Row i has the entries from `starts[i]` on, and each reads `weight` bytes. A stretch costs
    `own_bytes` more, whatever its length.
    """
    cuts = _cuts(int(starts[-1]), weight, own_bytes)
    rows = np.searchsorted(starts, np.array(cuts, starts.dtype)).tolist() if cuts else []
    return _shared(work, [0, *rows, len(starts) - 1])


def over_items(
    work: Callable[[int, int], _Result], size: int, weight: int, unit: int = 1
) -> list[_Result]:
    """The same for items that read `weight` bytes each, in stretches of whole `unit`s.

    Such a loop is too short to contend with BLAS for a core, so only `serial_blas` splits it.
    """
    if not _is_blas_serial.get():
        return [work(0, size)]
    return _shared(work, [0, *(cut - cut % unit for cut in _cuts(size, weight)), size])


def wants_serial_blas(problem: Any) -> bool:
    """Whether there are threads to share, and it is our kernels that do this problem's work."""
    may_share = allowed_threads() > 1 and problem.offers("has_sparse_products")
    return bool(may_share and problem.has_sparse_products)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Leave the cores to our threads. Those of BLAS would spin on them long after each call."""
    token = _is_blas_serial.set(True)
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _is_blas_serial.reset(token)


def end_threads() -> None:
    """Stop the idle threads. The next loop starts new ones."""
    while _pools:
        _pools.popitem()[1].shutdown()


def _cuts(items: int, weight: int, own_bytes: int = 0) -> list[int]:
    """Where the other threads begin. The caller has a head start, and so takes more."""
    if (most := items * weight // (_LEAST_BYTES + own_bytes)) < 2:
        return []
    count, ahead = min(most, allowed_threads()), _LEAST_BYTES // (2 * weight)
    return [ahead + share * (items - ahead) // count for share in range(1, count)]


def _shared(work: Callable[[int, int], _Result], bounds: Sequence[int]) -> list[_Result]:
    if len(bounds) == 2:
        return [work(*bounds)]
    if (size := allowed_threads() - 1) not in _pools:
        _pools[size] = ThreadPoolExecutor(size)
    own, *others = pairwise(bounds)
    promised = {_pools[size].submit(work, *stretch): stretch for stretch in others}
    first = work(*own)
    # A thread that has found no core by now is not waited for.
    taken = {late: work(*stretch) for late, stretch in promised.items() if late.cancel()}
    return [first, *(taken[each] if each in taken else each.result() for each in promised)]


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
