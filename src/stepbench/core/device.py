"""What a loop body may ask of the processor that it is compiled for."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from stepbench.core.points import Array

#: In a loop body, spares an index the check for a negative value, which can undo vectorization.
index = np.uint64


@dataclasses.dataclass(frozen=True)
class Device:
    """What differs between processors in a loop body, which a kernel's factory closes over."""

    #: Makes a Python function callable from a body.
    function: Callable[[Callable[..., Any]], Any]
    #: The same, for a function that reads scattered entries in a loop.
    scattered: Callable[[Callable[..., Any]], Any]
    #: How many threads share the coordinates of a sequential loop, as `range(lane(), p, lanes)`.
    lanes: int
    #: A warp is one such set of threads. It takes the loops `range(warp(), count, warps)`.
    warps: int
    # The rest are called inside a body.
    #: The index of the thread that runs it.
    thread: Callable[[], int]
    #: That thread's place in its warp, and the index of the warp.
    lane: Callable[[], int]
    warp: Callable[[], int]
    #: The sum of a number over the lanes.
    total: Callable[[float], float]
    #: Wait until every lane has come this far, and sees the others' writes.
    sync: Callable[[], None]
    #: (array, index): a hint that this entry will be read soon.
    prefetch: Callable[[Array, int], None]
    exp: Callable[[float], float]
    #: Rounds to the backend's `dtype`. A plain number would turn float32 arithmetic into float64.
    real: Any = np.float64


KernelFactory: TypeAlias = Callable[[Device], Callable[..., None]]
