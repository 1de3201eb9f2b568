"""A table, from which names, labels and at last the numbers are taken."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stepbench.catalog.data_files import rules
from stepbench.catalog.data_files.rules import plain
from stepbench.core.errors import InputError, unknown_name
from stepbench.core.points import Array

KINDS = ("row", "column")


def find_name(name: str, among: dict[int, str], kind: str) -> int:
    """The place of a name, whatever its case; or else, of a number from 1."""
    places = [place for place, known in among.items() if known == name]
    places = places or [place for place, known in among.items() if plain(known) == plain(name)]
    if len(places) > 1:
        raise InputError(f"{len(places)} {kind}s are named {name!r}")
    if not places and not (name.isdigit() and int(name) - 1 in among):
        raise unknown_name(kind, name, list(filter(None, among.values()))[:1000])
    return places[0] if places else int(name) - 1


def parse(cells: Any, decimal: str) -> Array:
    """Each cell's number, or NaN."""
    top = cells.iloc[:1000] if len(cells) > 1000 else ()
    if len(set(top)) > 900 and np.isnan(parse(top, decimal)).all():
        return np.full(len(cells), np.nan)  # names, which are slow to try
    if decimal == "comma":  # a point would then group digits, and must not pass for the mark
        cells = cells.replace({r"\.": "_"}, regex=True).replace({",": "."}, regex=True)
    return pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)


class Table:
    """Axis 0 is the file's rows and axis 1 its columns. `kept[axis]` maps a place to its name.

    Text counts as numbers only given a `decimal` mark. `lines` are the rows' in a text file.
    """

    def __init__(
        self, frame: Any, header: Sequence[str], decimal: str | None = None, lines: Any = None
    ) -> None:
        if frame.empty:
            raise InputError("it has no rows")
        self.numbers, self._lines = np.empty(frame.shape, order="F"), lines
        #: The cells of each column whose numbers do not tell all.
        self.words: dict[int, Any] = {}
        for place, (_, cells) in enumerate(frame.items()):
            if (kind := cells.dtype.kind) in "biuf" or pd.api.types.infer_dtype(cells) == "decimal":
                self.numbers[:, place] = cells.to_numpy(np.float64, na_value=np.nan)
            else:
                self.numbers[:, place] = (
                    parse(cells, decimal) if decimal and kind == "O" else np.nan
                )
            if kind != "f" and (kind != "i" or abs(self.numbers[0, place]) > 2**53):
                self.words[place] = cells
        self.kept = [dict.fromkeys(range(len(frame)), ""), dict(enumerate(header))]
        self.notes: list[str] = []
        #: What the file says about each of its columns, above the table.
        self.annotations: list[list[str]] = []

    def names(self, axis: int) -> list[str] | None:
        return list(self.kept[axis].values()) if any(self.kept[axis].values()) else None

    def title(self, axis: int, place: int) -> str:
        return repr(self.kept[axis][place] or int(place) + 1)

    def texts(self, axis: int, place: int, among: Sequence[int] | None = None) -> list[str]:
        """The cells of one row or column: those that are kept, or `among`."""
        places = np.fromiter(self.kept[1 - axis] if among is None else among, int)
        if axis == 0:
            return [self.texts(1, column, [place])[0] for column in places]
        if place in self.words:
            cells = self.words[place].array[places].to_numpy(object, na_value="")
            return list(map(str.strip, map(str, cells.tolist())))
        values = self.numbers[places, place].tolist()
        return [repr(value).removesuffix(".0").removeprefix("nan") for value in values]

    def name_rows(self, column: int) -> None:
        """Take a column out of the data, as the rows' names unless they have some."""
        if any(self.kept[0].values()):
            self.notes.append(f"ignored the ids in column {self.title(1, column)}")
        else:
            self.notes.append(f"names from column {self.title(1, column)}")
            self.kept[0] = dict(zip(self.kept[0], self.texts(1, column), strict=True))
        del self.kept[1][column]

    def ignore(self, name: str) -> None:
        """Drop a column, or else a row. A number is always a column's."""
        has = [plain(name) in map(plain, kept.values()) for kept in self.kept]
        axis = int(name.isdigit() or has[1] or not has[0])
        place = find_name(name, self.kept[axis], KINDS[axis])
        self.notes.append(f"ignored {KINDS[axis]} {self.title(axis, place)}")
        del self.kept[axis][place]

    def take(self, axis: int, name: str, role: str) -> tuple[int, str]:
        """Remove a row or column from the data; its place, and its name as the file spells it."""
        place = find_name(name, self.kept[axis], KINDS[axis])
        self.notes.append(f"{role} from {KINDS[axis]} {self.title(axis, place)}")
        return place, self.kept[axis].pop(place) or name

    def annotation(self, name: str) -> list[str] | None:
        """Each column's entry in the annotation of that name, or in GEO's `name: entry`."""
        wanted, found = plain(name).lstrip("!"), []
        for row in self.annotations:
            cells = [row[place] if place < len(row) else "" for place in self.kept[1]]
            if plain(row[0]).lstrip("!") == wanted:
                found.append(cells)
            elif all(plain(cell).startswith(f"{wanted}:") for cell in cells):
                found.append([cell.partition(":")[2] for cell in cells])
        if len(found) > 1:
            raise InputError(f"{len(found)} lines are named {name!r}; name what precedes the colon")
        return found[0] if found else None

    def matrix(self, axis: int, features: dict[int, str], missing: bool | None) -> Array:
        """Samples x features, where the features are those rows or columns. Gaps are refused."""
        rows, columns = (features, self.kept[1]) if axis == 0 else (self.kept[0], features)
        places = list(rows), list(columns)
        numbers = self.numbers[:, _as_slice(places[1])][_as_slice(places[0])]
        for index in np.flatnonzero(~np.isfinite(numbers).all(axis=0)):
            column, is_bad = places[1][index], ~np.isfinite(numbers[:, index])
            bad = [places[0][row] for row in np.flatnonzero(is_bad)]
            for row, text in zip(bad, self.texts(1, column, bad), strict=True):
                if (is_gap := plain(text) in rules.MISSING) and missing:
                    continue
                title = repr(columns[column] or column + 1)
                where = f"row {row + 1}" if self._lines is None else f"line {self._lines[row]}"
                fault = f"holds {text!r}, which is not a finite number"
                if is_gap:
                    fault = f"has a missing value ({text!r}); fill it in or remove it"
                    fault += ", or set missing=nan" * (missing is not None)
                fault += f"; to leave it out, set ignore={title}" * bool(is_bad.all())
                raise InputError(f"{where}, column {title} {fault}")
        return numbers if axis else numbers.T


def _as_slice(places: list[int]) -> slice | list[int]:
    """A slice copies nothing."""
    is_run = places and places == list(range(places[0], places[0] + len(places)))
    return slice(places[0], places[-1] + 1) if is_run else places
