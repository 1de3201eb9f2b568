"""What the sampling methods remember of each component."""

from collections import OrderedDict
from collections.abc import Callable

from stepbench.core.errors import Unsupported
from stepbench.core.points import Point, arrays_of

_MOST_ENTRIES = 10**9  # 8 GB in float64


def require_room(entries: int) -> None:
    if entries > _MOST_ENTRIES:
        raise Unsupported(f"needs a table of {entries:,} entries; the limit is {_MOST_ENTRIES:,}")


class Table:
    """A value for each component v, at first `initial(v)`, and their `mean`."""

    def __init__(self, components: int, initial: Callable[[int], Point]) -> None:
        first = initial(0)
        require_room(components * sum(array.size for array in arrays_of(first)))
        self._values = [first, *map(initial, range(1, components))]
        self.mean: Point = sum(value / components for value in self._values)

    def __getitem__(self, v: int) -> Point:
        return self._values[v]

    def __setitem__(self, v: int, value: Point) -> None:
        self.mean = self.mean + (value - self._values[v]) / len(self._values)
        self._values[v] = value


class Staleness:
    """D_n: the longest time since any component's last visit."""

    def __init__(self, components: int) -> None:
        self._now, self._last_visits = 0, OrderedDict.fromkeys(range(components), 0)

    def after(self, v: int) -> int:
        """Note the next visit, and return D_n."""
        self._now = self._last_visits[v] = self._now + 1
        self._last_visits.move_to_end(v)
        return self._now - next(iter(self._last_visits.values()))
