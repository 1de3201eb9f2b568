"""A delimited text file as rows of cells."""

import csv
import gzip
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepbench.catalog.data_files.layout import Layout
from stepbench.catalog.data_files.numerals import are_numbers
from stepbench.core.errors import InputError

MOST_BYTES = 2 * 10**9
# In order of trust: a comma may be a decimal mark, and a space part of a name.
_SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
_SAMPLED_LINES = 60
_CELLS_PER_CHUNK = 20_000  # few enough to stay in the processor's cache


class Cells:
    """The rows that are not empty, without trailing empty cells or spaces around a cell.

    Row i is on line `lines[i]`, and holds `text[starts[i] : starts[i + 1]]`.
    """

    def __init__(self, file: Path, layout: Layout) -> None:
        self.separator = _separator(file, layout)
        self.lines: list[int] = []
        lengths, chunks, pending = [0], [], []
        for line, row in _rows(file, layout, self.separator):
            self.lines.append(line)
            lengths.append(len(row))
            pending += row
            if len(pending) >= _CELLS_PER_CHUNK:
                chunks.append(_trimmed(pending))
                pending = []
        if not self.lines:
            raise InputError("it is empty")
        self.starts = np.cumsum(lengths)
        self.text = pa.chunked_array([*chunks, _trimmed(pending)])

    def rows(self, first: int, stop: int) -> pa.ChunkedArray:
        """The cells of these rows, one after another."""
        return self.text[self.starts[first] : self.starts[stop]]

    def row(self, index: int) -> list[str]:
        return self.rows(index, index + 1).to_pylist()

    def cell(self, row: int, column: int) -> str:
        place = self.starts[row] + column
        return self.text[place].as_py() if place < self.starts[row + 1] else ""


def _trimmed(cells: list[str]) -> pa.Array:
    return pc.utf8_trim_whitespace(pa.array(cells, pa.string()))


def _open(file: Path, layout: Layout) -> IO[str]:
    if file.stat().st_size > MOST_BYTES:
        raise InputError(f"text files may have up to {MOST_BYTES:,} bytes; use .npy or Parquet")
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    return opener(file, "rt", encoding=layout.encoding, newline="")


def _rows(file: Path, layout: Layout, separator: str) -> Iterator[tuple[int, list[str]]]:
    # The readers of pandas and Arrow are faster, but cannot tell a title or a note from a row.
    with _open(file, layout) as text:
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                while row and not row[-1].strip():
                    row.pop()
                if row:
                    yield reader.line_num, row
        except csv.Error as error:
            raise InputError(f"line {reader.line_num} has a stray quote: {error}") from None


def _separator(file: Path, layout: Layout) -> str:
    """The one that gives the most lines the same number of cells."""
    if layout.separator:
        return _SEPARATORS[layout.separator]
    with _open(file, layout) as text:
        lines = [line for line in islice(text, _SAMPLED_LINES) if line.strip()]

    def agreement(separator: str) -> int:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            split = [row for row in rows if len(row) > 1]
        except csv.Error:  # under the wrong separator, a long line is too long a cell
            return 0
        if len(split) <= len(lines) / 2:
            return 0
        # Spaces part only numbers: a column of labels may hold phrases.
        if separator == " " and not are_numbers(split[-1][1:2]).all():
            return 0
        return max(Counter(map(len, split)).values())

    best = max(_SEPARATORS.values(), key=agreement)
    return best if agreement(best) else ","
