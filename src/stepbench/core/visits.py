"""One run's visits, handed out singly or many at once without changing their order."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from stepbench.core.points import Array

# With fewer visits to draw in a call, a thread mostly waits for the interpreter.
_WORTH_A_THREAD = 2048


class Visits:
    def __init__(self, stream: Iterator[Array]) -> None:
        self.stream = stream
        self._batch: Array = np.empty(0, np.int64)
        self._used = 0

    def take(self, most: int) -> Array:
        """At least one visit and at most `most`."""
        if self._used == len(self._batch):
            self._batch, self._used = next(self.stream), 0
        taken = self._batch[self._used : self._used + most]
        self._used += len(taken)
        return taken

    def tally(self, count: int, components: int) -> Array:
        """How often each component comes among the next `count` visits."""
        totals = np.zeros(components, np.int64)
        while count:
            taken = self.take(count)
            totals += np.bincount(taken, minlength=components)
            count -= len(taken)
        return totals


def side_by_side(seeds: list[Visits], threads: int) -> Visits:
    """Unused visits of several seeds, a column for each. A sampler draws as many for any seed."""

    def draw(drawn: Array, chosen: range) -> None:  # NumPy lets other threads run meanwhile
        for index in chosen:
            drawn[index] = next(seeds[index].stream)

    def stacked(first: Array) -> Array:
        drawn = np.empty((len(seeds), len(first)), np.int32)  # as compiled loops read them
        drawn[0], count = first, min(threads, 1 + len(first) // _WORTH_A_THREAD)
        shares = [range(1 + thread, len(seeds), count) for thread in range(count)]
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(partial(draw, drawn), shares))
        return drawn.T

    return Visits(map(stacked, seeds[0].stream))


def as_streams(visits: Array) -> Array:
    """One run's visits, or a batch's columns of them, as kernels take them: a row per seed."""
    return np.ascontiguousarray(np.atleast_2d(visits.T), np.int32)
