"""Traces as arrays. A batch has a million checkpoints, too many to keep a dict for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stepbench.core.points import Array


@dataclass(frozen=True, eq=False)
class PackedTrace(Sequence[dict[str, float]]):
    """Reads as a list of rows. `values` has a row for each checkpoint, in the order of `names`."""

    names: list[str]
    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return PackedTrace(self.names, self.values[index])
        row = dict(zip(self.names, self.values[index].tolist(), strict=True))
        return row | {"iteration": int(row["iteration"])}


class PackedTraces:
    """The traces of many runs, which reach their checkpoints together, or have ended."""

    def __init__(self, names: list[str], runs: int, most_checkpoints: int) -> None:
        self._names, self._lengths = names, np.zeros(runs, int)
        self._values = np.empty((runs, most_checkpoints, len(names)))

    def add(self, runs: Array, columns: Mapping[str, Any]) -> None:
        """One more checkpoint for these runs. A column is a number for each, or one for all."""
        rows = np.column_stack(np.broadcast_arrays(*(columns[name] for name in self._names)))
        self._values[runs, self._lengths[runs]] = rows
        self._lengths[runs] += 1

    def amend(self, runs: Array, name: str, value: float) -> None:
        """Change their last checkpoint."""
        self._values[runs, self._lengths[runs] - 1, self._names.index(name)] = value

    def first(self, runs: Array, name: str) -> Array:
        return self._values[runs, 0, self._names.index(name)]

    def of(self, run: int) -> PackedTrace:
        return PackedTrace(self._names, self._values[run, : self._lengths[run]])
