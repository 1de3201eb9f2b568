"""A table, from which names, labels and at last the numbers are taken."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stepbench.catalog.data_files.cells import MISSING, fault_of, find_name, plain
from stepbench.core.errors import InputError
from stepbench.core.points import Array

KINDS = ("row", "column")


class Table:
    """Axis 0 is the file's rows and axis 1 its columns. `kept[axis]` are the places still in it.

    Text counts as numbers only given `parse`. `skip` lines of a text file precede the frame.
    """

    def __init__(
        self,
        frame: Any,
        header: Sequence[str],
        parse: Callable[[Any], Array] | None = None,
        skip: int | None = None,
    ) -> None:
        if frame.empty:
            raise InputError("it has no rows")
        self._frame, self._skip = frame, skip
        self.numbers = np.empty(frame.shape, order="F")
        self.is_filled = np.empty(frame.shape, bool, order="F")
        for place, (_, cells) in enumerate(frame.items()):
            if (kind := cells.dtype.kind) in "biuf" or pd.api.types.infer_dtype(cells) == "decimal":
                self.numbers[:, place] = cells.to_numpy(np.float64, na_value=np.nan)
                self.is_filled[:, place] = ~np.isnan(self.numbers[:, place])
            else:
                self.numbers[:, place] = parse(cells) if parse and kind == "O" else np.nan
                self.is_filled[:, place] = cells.astype("string").fillna("").str.strip() != ""
        self.kept = [np.arange(size) for size in frame.shape]
        self.titles = [np.full(len(frame), "", object), np.array(header, object)]
        self.notes: list[str] = []
        #: What the file says about each of its columns, above the table.
        self.annotations: list[list[str]] = []

    def names(self, axis: int) -> list[str] | None:
        return names if any(names := self.titles[axis][self.kept[axis]].tolist()) else None

    def title(self, axis: int, place: int) -> str:
        return repr(self.titles[axis][place] or int(place) + 1)

    def line(self, row: int) -> str:
        return f"row {row + 1}" if self._skip is None else f"line {self._skip + row + 1}"

    def texts(self, axis: int, place: int, among: Any = None) -> list[str]:
        """The cells of one row or column: those that are kept, or `among`."""
        cells = self._frame.iloc[:, place] if axis else self._frame.iloc[place]
        texts = cells.iloc[_run(self.kept[1 - axis] if among is None else among)].astype("string")
        texts = texts.str.removesuffix(".0") if cells.dtype.kind == "f" else texts.str.strip()
        return list(texts.to_numpy(object, na_value=""))

    def find(self, axis: int, name: str) -> int:
        places = self.kept[axis].tolist()
        among = dict(zip(places, self.titles[axis][places], strict=True))
        return find_name(name, among, KINDS[axis])

    def take(self, axis: int, place: int, role: str = "ignored") -> int:
        """Remove a row or column from the data, and note it."""
        self.notes.append(f"{role} {KINDS[axis]} {self.title(axis, place)}")
        self.kept[axis] = self.kept[axis][self.kept[axis] != place]
        return place

    def name_rows(self, column: int) -> None:
        self.titles[0][_run(self.kept[0])] = self.texts(1, self.take(1, column, "names from"))

    def ignore(self, name: str) -> None:
        """Drop a column, or else a row. A number is always a column's."""
        has = [plain(name) in map(plain, self.names(axis) or ()) for axis in (0, 1)]
        axis = int(name.isdigit() or has[1] or not has[0])
        self.take(axis, self.find(axis, name))

    def matrix(self, axis: int, features: Any, missing: bool | None) -> Array:
        """Samples x features, where the features are those rows or columns. Gaps are refused."""
        rows, columns = (self.kept[0], features) if axis else (features, self.kept[1])
        numbers = self.numbers[:, _run(columns)][_run(rows)]
        for index in np.flatnonzero(~np.isfinite(numbers).all(axis=0)):
            bad, title = rows[~np.isfinite(numbers[:, index])], self.title(1, columns[index])
            for row, text in zip(bad, self.texts(1, columns[index], bad), strict=True):
                if not (missing and plain(text) in MISSING):
                    fault = fault_of(text, offers_nan=missing is not None)
                    fault += f"; to leave it out, set ignore={title}" * (len(bad) == len(rows))
                    raise InputError(f"{self.line(row)}, column {title} {fault}")
        return numbers if axis else numbers.T


def _run(places: Any) -> Any:
    """A slice, where the places allow it: that copies nothing."""
    return slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places
