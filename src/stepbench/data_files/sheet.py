"""A table of cells, from which names, labels and at last the numbers are taken."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stepbench.errors import InputError, unknown_name
from stepbench.points import Array

MISSING = {"", "na", "n/a", "nan", "null", "<na>", "#n/a", "?", "-"}
_NAMES_A_ROW = re.compile(
    r"|#|index|name|row|sample|unnamed: 0|(.*[ _.-])?id"
    r"|(sample|patient|subject|gene|row|record)[ _.]?(id|name|no\.?|number)"
)
_SUMMARY = re.compile(r"(grand |sub|row |column )?(totals?|sum|mean|average):?")
# An amount with a unit or with grouped digits is a number written wrongly, not a name.
_AMOUNT = re.compile(r"['(]?[-+\N{MINUS SIGN}]?[$€£]? ?\d[\d.,' \N{NO-BREAK SPACE}]*[ %$€£)]*")


def plain(text: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold()


def find_name(name: str, among: Sequence[str], what: str) -> int:
    """The place of a name, whatever its case."""
    exact = [place for place, known in enumerate(among) if known == name]
    places = exact or [place for place, known in enumerate(among) if plain(known) == plain(name)]
    if len(places) > 1:
        raise InputError(f"{len(places)} {what}s are named {name!r}")
    if not places:
        raise unknown_name(what, name, among[:1000] if len(among) > 12 else among)
    return places[0]


def counts_up(values: Array) -> bool:
    """Whether numbers run like row numbers, years or wavelengths, and hardly like measurements."""
    steps = np.diff(values)
    if len(values) < 3 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    return len(values) >= 9 or bool(
        np.allclose(steps, steps[0]) and steps[0] > 0 and len(values) >= 4
    )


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

        def cell(row: int, column: int) -> str:
            return "" if pd.isna(value := frame.iat[row, column]) is True else str(value)

        is_number = [pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
        numbers = np.full(frame.shape, np.nan)
        numbers[:, is_number] = frame.loc[:, is_number].to_numpy(np.float64, na_value=np.nan)
        sheet = cls(numbers, cell, list(map(str, frame.columns)))
        if not isinstance(frame.index, pd.RangeIndex):
            sheet.row_names = list(map(str, frame.index))
            sheet.notes.append("names from the index")
        return sheet

    def take_row_names(self, given: str | int | bool | None, reserved: list[str]) -> None:
        if given is False or (given is None and self.row_names):
            return
        place = (
            self._find_names(set(map(plain, reserved)))
            if given is None
            else self._place(str(1 if given is True else given))
        )
        if place is not None:
            self.notes.append(f"names from column {self._title(place)}")
            self.row_names = self._texts(place)
            self._drop_columns([place])

    def _find_names(self, reserved: set[str]) -> int | None:
        headers = [plain(name) for name in self.column_names or ()]
        free = [p for p in self._columns if (headers[p] if headers else str(p + 1)) not in reserved]
        for place in free:
            if (
                headers
                and _NAMES_A_ROW.fullmatch(headers[place])
                and (headers[place] or place == 0)
            ):
                return place
        for place in free:
            if np.isnan(self._numbers[:, place]).mean() > 0.5:
                texts = self._texts(place)
                words = [t for t in texts if plain(t) not in MISSING and not _AMOUNT.fullmatch(t)]
                if len(words) > len(texts) / 2 and len(set(words)) > 0.9 * len(words):
                    return place
        if (
            free
            and (self._numbers[:, free[0]] % 1 == 0).all()
            and counts_up(self._numbers[:, free[0]])
        ):
            raise InputError(
                f"column {self._title(free[0])} counts up, so it may name the rows or be data; "
                f"set names={free[0] + 1} or names=none"
            )
        return None

    def ignore(self, names: list[str]) -> None:
        """Drop the named rows and columns."""
        for name in names:
            if plain(name) in map(plain, self.row_names or ()):
                place = find_name(name, self.row_names or [], "row")
                del self._rows[place], (self.row_names or [])[place]
            else:
                self._drop_columns([self._place(name)])
            self.notes.append(f"ignored {name!r}")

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

    def take_numbers(self, names: list[str], role: str) -> Array:
        places = [self._place(name) for name in names]
        self.notes.append(f"{role} from {', '.join(map(self._title, places))}")
        numbers = self._checked_numbers(places)
        self._drop_columns(places)
        return numbers

    def remaining_numbers(self) -> Array:
        for name in [*(self.row_names or ()), *(self.column_names or ())]:
            if _SUMMARY.fullmatch(plain(name)) and self._sums_the_rest(name):
                raise InputError(f"{name!r} sums up the others; remove it, or set ignore={name!r}")
        return self._checked_numbers(range(len(self._columns)))

    def _sums_the_rest(self, name: str) -> bool:
        """A row of that name always does; a column may be a feature of its own."""
        if name in (self.row_names or ()):
            return True
        numbers = np.nan_to_num(self._numbers[np.ix_(self._rows, self._columns)])
        own = numbers[:, (self.column_names or []).index(name)]
        rest = numbers.sum(axis=1) - own
        return any(np.allclose(own, rest / n, rtol=0.01) for n in (1, max(1, numbers.shape[1] - 1)))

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
