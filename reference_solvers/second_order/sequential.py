"""Randomly pivoted Cholesky as published, one pivot at a time, from rows fetched ahead in blocks.

Each index holds a standard exponential amount, which drains at the rate of its residual diagonal
entry, and the first to run dry is the next pivot. What the others then hold is again standard
exponential, so every pivot has exactly the published distribution. But the next to run dry can be
guessed, and their rows fetched together. A wrong guess wastes a row, and changes no pivot.
"""

import math

import numpy as np
from numpy.random import Generator

from stepbench.core.backend import compiled_on_host
from stepbench.core.points import Array
from stepbench.protocols.curvature import Curved
from stepbench.reference_solvers.second_order.rpcholesky import Sketch

# Rounding must not drain an index that is no pivot.
_LEAST_AMOUNT = 1e-30


class SequentialSketch(Sketch):
    """A sketch that is made on the host. Fetched rows wait in the room below the factor."""

    def __init__(
        self, problem: Curved, x: Array, rng: Generator, most: int, shift: float = 0.0
    ) -> None:
        super().__init__(problem, x, rng, most, shift)
        self._rows = np.empty((0, x.shape[0]), problem.backend.dtype)
        # Which row of the Hessian waits in each place, or -1.
        self._waiting = np.full(self._most, -1)

    @property
    def factor(self) -> Array:
        assert self.is_complete  # until then, the rows may move
        backend, rows = self._problem.backend, self._rows[: self.rank]
        return rows if backend.xp is np else backend.asarray(rows)

    def _extend(self, count: int) -> None:
        """Fetch the rows that the `count` likeliest pivots lack, and go on while rows are there."""
        backend = self._problem.backend
        room = max(self.rank + count, len(self._rows))
        state = self._left, self._amounts, self._waiting[:room], self.rank
        indices, places = compiled_on_host(_book_places)(*state, count)
        fetched = backend.to_host(self._fetch(backend.asarray(indices))) if len(indices) else 0
        # In place, since a copy would double the memory. No view of it is out yet.
        self._rows.resize((room, len(self._left)), refcheck=False)
        self._rows[places] = fetched
        limits = self._most - self._drawn, self._exhausted, self._negative * self._scale
        self.rank, drawn = compiled_on_host(_eliminate)(
            *state, self._rows, self._shifted, float(self.shift), self._no_pivot, *limits
        )
        self._drawn += drawn
        self._leave(self._left)

    def _begin(self, shift: float) -> None:
        super()._begin(shift)
        self._amounts = self._rng.standard_exponential(len(self.diagonal))


def _book_places(
    left: Array, amounts: Array, waiting: Array, rank: int, count: int
) -> tuple[Array, Array]:
    """Of the first `count` to run dry at these rates, those that do not wait yet, and where to."""
    soonest, speeds = np.full(count, -1), np.full(count, -1.0)
    for i in range(len(left)):
        speed = left[i] / amounts[i]
        if speed > speeds[count - 1] and left[i] > 0:
            at = count - 1
            while at > 0 and speed > speeds[at - 1]:
                soonest[at], speeds[at] = soonest[at - 1], speeds[at - 1]
                at -= 1
            soonest[at], speeds[at] = i, speed
    indices, places, booked = soonest.copy(), soonest.copy(), 0
    for i in soonest:
        # An empty place is the best, and next that of the row which is due last.
        place, least, is_there = -1, math.inf, False
        for at in range(rank, len(waiting)):
            other = waiting[at]
            is_there |= other == i
            speed = left[other] / amounts[other] if other >= 0 else -1.0
            if speed < least:
                place, least = at, speed
        if i >= 0 and not is_there and place >= 0:
            waiting[place] = indices[booked] = i
            places[booked] = place
            booked += 1
    return indices[:booked], places[:booked]


def _eliminate(
    left: Array,
    amounts: Array,
    waiting: Array,
    rank: int,
    rows: Array,
    diagonal: Array,
    shift: float,
    no_pivot: float,
    most: int,
    exhausted: float,
    negative: float,
) -> tuple[int, int]:
    """Take pivots until one's row is not there. Returns the new rank, and how many it took.

    It also ends once `left` adds up to `exhausted`, or has an entry below -`negative`.
    """
    size = len(left)
    for drawn in range(most):
        pivot, fastest, place = -1, -1.0, rank
        for i in range(size):
            speed = left[i] / amounts[i]
            if speed > fastest and left[i] > 0:
                pivot, fastest = i, speed
        while place < len(waiting) and waiting[place] != pivot:
            place += 1
        if place == len(waiting):
            return rank, drawn
        row, other, amount, rate = rows[rank], rows[place], amounts[pivot], left[pivot]
        for i in range(size):
            row[i], other[i] = other[i], row[i]
            amounts[i] = max(amounts[i] - left[i] / rate * amount, _LEAST_AMOUNT)
        waiting[place], waiting[rank] = waiting[rank], -1
        row[pivot] += shift
        for j in range(0, rank - 3, 4):  # four at once spare loads and stores of the row
            a, b, c, d = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
            wa, wb, wc, wd = a[pivot], b[pivot], c[pivot], d[pivot]
            for i in range(size):
                row[i] -= wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
        for known in rows[rank - rank % 4 : rank]:
            weight = known[pivot]
            for i in range(size):
                row[i] -= weight * known[i]
        core = row[pivot]
        if core > no_pivot * diagonal[pivot]:
            scale, rank = 1 / np.sqrt(core), rank + 1
            for i in range(size):
                row[i] *= scale
                left[i] -= row[i] * row[i]
        left[pivot] = 0 if core > 0 else core
        total, faults = 0.0, 0
        for i in range(size):
            total += max(left[i], 0)
            faults += not left[i] >= -negative
        if faults or total <= exhausted:
            return rank, drawn + 1
        for i in range(size):
            left[i] = max(left[i], 0)
    return rank, most
