"""One run's visits, handed out singly or in batches without changing their order."""

from collections.abc import Iterator

import numpy as np

from stepbench.points import Array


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
