"""A table of cells, from which names, labels and at last the numbers are taken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from stepbench.catalog.data_files.roles import (
    MISSING,
    are_names,
    counts_up,
    is_identifier,
    plain,
    summary_row,
)
from stepbench.core.errors import InputError, unknown_name
from stepbench.core.points import Array


def find_name(name: str, among: Sequence[str], what: str) -> int:
    """The place of a name, whatever its case."""
    exact = [place for place, known in enumerate(among) if known == name]
    places = exact or [place for place, known in enumerate(among) if plain(known) == plain(name)]
    if len(places) > 1:
        raise InputError(f"{len(places)} {what}s are named {name!r}")
    if not places:
        raise unknown_name(what, name, among[:1000])
    return places[0]


class Sheet:
    """`numbers` is NaN where a cell is no number; `cell(row, column)` gives any cell's text."""

    def __init__(
        self,
        numbers: Array,
        cell: Callable[[int, int], str],
        column_names: list[str] | None,
        lines: Sequence[int] = (),
    ) -> None:
        self.row_names: list[str] | None = None
        self.column_names = column_names
        self.notes: list[str] = []
        self._numbers, self._cell, self._lines = numbers, cell, lines
        # Places in the file's own orientation, which messages refer to.
        self._header = column_names
        self._rows, self._columns = list(range(len(numbers))), list(range(numbers.shape[1]))
        self._transposed = False

    @classmethod
    def of_frame(cls, frame: Any) -> Sheet:
        import pandas as pd

        values_of = cache(lambda column: frame.iloc[:, column].array)

        def cell(row: int, column: int) -> str:
            return "" if pd.isna(value := values_of(column)[row]) is True else str(value)

        is_number = [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
        numbers = np.full(frame.shape, np.nan, order="F")  # as a frame keeps them
        numbers[:, is_number] = frame.loc[:, is_number].to_numpy(np.float64, na_value=np.nan)
        sheet = cls(numbers, cell, list(map(str, frame.columns)))
        if not isinstance(frame.index, pd.RangeIndex):
            sheet.row_names = list(map(str, frame.index))
            sheet.notes.append("names from the index")
        return sheet

    def take_row_names(self, given: str | int | bool | None, reserved: list[str]) -> None:
        """Take the column that names the rows, and drop any others that identify them."""
        if given is False:
            return
        headers, taken = self.column_names, set(map(plain, reserved))
        free = [
            p
            for p in self._columns
            if not taken & {str(p + 1), plain(headers[p] if headers else "")}
        ]
        ids = [
            p
            for p in free
            if headers and (headers[p] or p == 0) and is_identifier(headers[p], self._numbers[:, p])
        ]
        if given is not None:
            chosen = [self._place(str(int(given) if given is True else given))]
        else:
            is_wordy = np.isnan(self._numbers).sum(axis=0) > len(self._rows) / 2
            wordy = [p for p in free if is_wordy[p]]
            named = [
                p for p in wordy if p in ids or (not self.row_names and are_names(self._texts(p)))
            ]
            chosen = named[:1] or ([] if self.row_names else ids[-1:])
            self._refuse_a_counter(sorted(set(free) - {*ids, *chosen})[:1])
        for place in chosen:
            self.notes.append(f"names from column {self._title(place)}")
            self.row_names = self._texts(place)
        self.notes += [
            f"ignored the ids in column {self._title(p)}" for p in ids if p not in chosen
        ]
        self._drop_columns([*chosen, *ids])

    def _refuse_a_counter(self, places: list[int]) -> None:
        for place in places:
            values = self._numbers[:, place]
            if np.isfinite(values).all() and not (values % 1).any() and counts_up(values):
                raise InputError(
                    f"column {self._title(place)} counts up, so it may number the rows; if so, set "
                    f"ignore={place + 1}, and if it is data, set names=COLUMN or names=none"
                )

    def ignore(self, names: list[str]) -> None:
        """Drop the named columns, or else rows. A number is always a column's."""
        for name in names:
            is_column = name.isdigit() or plain(name) in map(plain, self.column_names or ())
            if not is_column and plain(name) in map(plain, self.row_names or ()):
                place = find_name(name, self.row_names or [], "row")
                del self._rows[place], (self.row_names or [])[place]
                self.notes.append(f"ignored row {name!r}")
            else:
                self.notes.append(f"ignored column {self._title(place := self._place(name))}")
                self._drop_columns([place])

    def transpose(self) -> None:
        self._rows, self._columns = self._columns, self._rows
        self.row_names, self.column_names = self.column_names, self.row_names
        self._numbers, self._transposed = self._numbers.T, True
        self.notes.append("samples are the file's columns")

    def take_text(self, name: str, role: str) -> list[str]:
        texts = self._texts(place := self._place(name))
        self.notes.append(f"{role} from {self._kind} {self._title(place)}")
        self._drop_columns([place])
        return texts

    def take_numbers(self, names: list[str], role: str) -> pd.DataFrame:
        places = [self._place(name) for name in names]
        self.notes.append(f"{role} from {', '.join(map(self._title, places))}")
        spelt = [self.column_names[place] for place in places] if self.column_names else names
        numbers = pd.DataFrame(self._checked_numbers(places), columns=spelt)
        self._drop_columns(places)
        return numbers

    def remaining_numbers(self) -> Array:
        numbers = self._checked_numbers(range(len(self._columns)))
        kinds = ["row", "column"][:: -1 if self._transposed else 1]
        for kind, table, names in zip(
            kinds, (numbers, numbers.T), (self.row_names, self.column_names), strict=True
        ):
            if table.size and (place := summary_row(table, names)) is not None:
                if name := names and names[place]:
                    raise InputError(
                        f"{kind} {name!r} sums up the others; remove it, or set ignore={name!r}"
                    )
                raise InputError(f"the last {kind} sums up the others; remove it")
        return numbers

    def _checked_numbers(self, places: Sequence[int]) -> Array:
        numbers = self._numbers[np.ix_(self._rows, [self._columns[place] for place in places])]
        if np.isfinite(numbers).all():
            return numbers
        row, column = np.argwhere(~np.isfinite(numbers))[0]
        text, place = (
            self._texts(places[column])[row],
            (self._rows[row], self._columns[places[column]]),
        )
        row, column_in_file = reversed(place) if self._transposed else place
        where = f"line {self._lines[row]}" if self._lines else f"row {row + 1}"
        where += (
            f", column {self._header[column_in_file]!r}"
            if self._header
            else f", column {column_in_file + 1}"
        )
        if plain(text) in MISSING:
            raise InputError(f"{where} has a missing value ({text!r}); fill it in or remove it")
        hint = (
            f"; to leave it out, set ignore={self._title(places[column])}"
            if np.isnan(numbers[:, column]).all()
            else ""
        )
        raise InputError(f"{where} holds {text!r}, which is not a finite number{hint}")

    @property
    def _kind(self) -> str:
        return "row" if self._transposed else "column"

    def _place(self, name: str) -> int:
        """A column by its name, or else by its number in the file, from 1."""
        names = self.column_names or []
        if name.isdigit() and name not in names and int(name) - 1 in self._columns:
            return self._columns.index(int(name) - 1)
        return find_name(name, names, self._kind)

    def _title(self, place: int) -> str:
        name = self.column_names[place] if self.column_names else ""
        return repr(name) if name else str(self._columns[place] + 1)

    def _texts(self, place: int) -> list[str]:
        column = self._columns[place]
        return [
            self._cell(*((column, row) if self._transposed else (row, column)))
            for row in self._rows
        ]

    def _drop_columns(self, places: list[int]) -> None:
        kept = sorted(set(range(len(self._columns))) - set(places))
        self._columns = [self._columns[place] for place in kept]
        if self.column_names:
            self.column_names = [self.column_names[place] for place in kept]
