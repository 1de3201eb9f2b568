"""One run's visits, handed out singly or many at once without changing their order."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from stepbench.core.points import Array


class Visits:
    def __init__(self, stream: Iterator[Array]) -> None:
        self._stream = stream
        self._batch: Array = np.empty(0, np.int64)
        self._used = 0

    def take(self, most: int) -> Array:
        """At least one visit and at most `most`."""
        if self._used == len(self._batch):
            self._batch, self._used = next(self._stream), 0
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


class VisitsBySeed:
    """The visits of several seeds side by side. A sampler draws as many at once for any seed."""

    def __init__(self, seeds: list[Visits], threads: int) -> None:
        self._seeds, self._threads = seeds, threads

    def take(self, most: int) -> Array:
        """A row per visit and a column per seed, laid out as compiled loops read them."""
        first = self._seeds[0].take(most)
        taken = np.empty((len(self._seeds), len(first)), np.int32)
        taken[0] = first

        def draw(thread: int) -> None:  # NumPy lets other threads run meanwhile
            for index in range(1 + thread, len(taken), self._threads):
                taken[index] = self._seeds[index].take(most)

        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(draw, range(self._threads)))
        return taken.T


def as_streams(visits: Array) -> Array:
    """One run's visits, or a batch's columns of them, as kernels take them: a row per seed."""
    return np.ascontiguousarray(np.atleast_2d(visits.T), np.int32)
