"""Find the table in a delimited text file, as spreadsheets export and people edit them."""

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

from stepbench.data_files.options import Layout
from stepbench.data_files.roles import MISSING, counts_up, plain, stands_apart
from stepbench.data_files.sheet import Sheet
from stepbench.errors import InputError
from stepbench.points import Array

MOST_BYTES = 2 * 10**9
# In order of trust: a comma may be a decimal mark, and a space part of a name.
_SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
_SAMPLED_LINES = 60
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def _open(file: Path, layout: Layout) -> IO[str]:
    if file.stat().st_size > MOST_BYTES:
        raise InputError(f"text files may have up to {MOST_BYTES:,} bytes; use .npy or Parquet")
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    return opener(file, "rt", encoding=layout.encoding, newline="")


def read_rows(file: Path, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its line number, and without trailing empty cells."""
    with _open(file, layout) as text:
        separator = _separator(file, layout)
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                row = list(map(str.strip, cells))
                while row and not row[-1]:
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
        split = [
            row
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)
            if len(row) > 1
        ]
        # Spaces part only numbers: a column of labels may hold phrases.
        if len(split) <= len(lines) / 2 or (
            separator == " " and not _are_numbers(pa.array(split[-1][1:2]))[0]
        ):
            return 0
        return max(Counter(map(len, split)).values())

    best = max(_SEPARATORS.values(), key=agreement)
    return best if agreement(best) else ","


def read_spreadsheet(file: Path, layout: Layout, labels: str | None) -> Sheet:
    numbered = [(line, pa.array(row, pa.large_string())) for line, row in read_rows(file, layout)]
    if not numbered:
        raise InputError("it is empty")
    width = Counter(len(row) for _, row in numbered[len(numbered) // 3 :]).most_common(1)[0][0]
    first, stop = 0, len(numbered)
    while first < stop - 1 and _is_remark(numbered[first][1].to_pylist(), width, above=True):
        first += 1
    while first < stop - 1 and _is_remark(numbered[stop - 1][1].to_pylist(), width, above=False):
        stop -= 1
    remarks = [str(line) for line, _ in numbered[:first] + numbered[stop:]]
    lines, rows = map(list, zip(*numbered[first:stop], strict=True))
    has_names = not _are_numbers(rows[-1])[0] or rows[-1][0].as_py() == str(len(rows) - 1)
    if len(rows[0]) == width - 1 and has_names and not _are_numbers(rows[0]).any():
        rows[0] = pa.concat_arrays([_blanks(1), rows[0]])  # R leaves the corner out
    width = max(width, len(rows[0]))
    for line, row in zip(lines, rows, strict=True):
        if len(row) > width:
            raise InputError(f"line {line} has {len(row)} cells, but the table has {width} columns")
    cells = pa.concat_arrays([part for row in rows for part in (row, _blanks(width - len(row)))])
    filled = np.asarray(pc.not_equal(cells, "")).reshape(-1, width)
    used = np.flatnonzero(filled.any(axis=0))
    decimal = layout.decimal or _decimal_mark(cells, _separator(file, layout))
    numbers = _parse_numbers(cells, decimal).reshape(-1, width)[:, used]

    def cell(row: int, column: int) -> str:
        return cells[row * width + used[column]].as_py()

    top = [cell(0, column) for column in range(len(used))]
    skip = int(
        _has_header(top, numbers, labels, lines[0]) if layout.header is None else layout.header
    )
    if len(rows) == skip:
        raise InputError("it has a header, but no rows")
    sheet = Sheet(
        numbers[skip:],
        lambda row, column: cell(row + skip, column),
        top if skip else None,
        lines[skip:],
    )
    sheet.notes.append(f"header on line {lines[0]}" if skip else "no header")
    if remarks:
        sheet.notes.append(f"passed over the text on line {', '.join(remarks)}")
    return sheet


def _blanks(count: int) -> pa.Array:
    return pa.array([""] * count, pa.large_string())


def _are_numbers(cells: pa.Array) -> Array:
    return np.asarray(pc.match_substring_regex(pc.replace_substring(cells, ",", "."), _NUMBER))


def _is_remark(row: list[str], width: int, *, above: bool) -> bool:
    """A title or a footnote: text in a few cells. Below the table, a lone word may be a sample."""
    filled = [cell for cell in row if cell]
    numeric = _are_numbers(pa.array(filled))
    if filled[0].startswith("#") and len(row) != width:
        return True
    is_short = len(filled) <= max(1, (width - 1) // 2) or (
        len(row) < width - 1 and not numeric.any()
    )
    if numeric[0] or not is_short or width == 1:
        return False
    return above or (" " in filled[0] and not numeric.any())


def _parse_numbers(cells: pa.Array, decimal: str) -> Array:
    """Each cell's value, or NaN."""
    if decimal == "comma":
        # A point would then group digits, and must not pass for a decimal mark.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    numbers = pc.if_else(pc.match_substring_regex(cells, _NUMBER), pc.utf8_ltrim(cells, "+"), "nan")
    return np.asarray(pc.cast(numbers, pa.float64()))


def _decimal_mark(cells: pa.Array, separator: str) -> str:
    """1,234 and 1.234 may be a fraction or a thousand, unless other cells settle it."""

    def matching(pattern: str, among: pa.Array) -> pa.Array:
        return among.filter(pc.match_substring_regex(among, pattern))

    for name, mark in [("point", r"\."), ("comma", ",")]:
        marked = matching(rf"^[-+]?\d*{mark}\d+([eE][-+]?\d+)?$", cells)
        if len(matching(rf"^[-+]?[1-9]\d{{0,2}}{mark}\d{{3}}$", marked)) < len(marked):
            return name
        if len(marked) and (
            name == "comma" or separator == ";" or len(matching(r"^[1-9]\d\d$", cells))
        ):
            raise InputError(
                f"{marked[0].as_py()!r} may be a fraction or a thousand; remove any thousands "
                f"separators, or if it is a fraction, set decimal={name}"
            )
        if len(marked) and not len(matching(r"^[-+]?\d*,\d+$", cells)):
            return name
    return "point"


def _has_header(top: list[str], numbers: Array, labels: str | None, line: int) -> bool:
    if len(numbers) == 1:
        return bool(np.isnan(numbers).all())
    is_numeric = np.isnan(numbers[1:]).mean(axis=0) < 0.5
    words = np.isnan(numbers[0]) & [plain(cell) not in MISSING for cell in top]
    if labels and not labels.isdigit() and plain(labels) in map(plain, top):
        return True
    values = numbers[0, is_numeric & ~np.isnan(numbers[0])]
    if not is_numeric.any() or words[is_numeric].mean() >= 0.5:
        return True
    is_default = len(values) > 2 and np.array_equal(
        values, np.arange(len(values))
    )  # as pandas writes
    whole_above_fractions = (
        len(values) > 2
        and not (values % 1).any()
        and (numbers[1:, is_numeric] % 1 > 0).mean() > 0.95
    )
    if (is_default and whole_above_fractions) or (not top[0] and (is_default or not is_numeric[0])):
        return True
    if (
        words.any()
        or not top[0]
        or is_default
        or whole_above_fractions
        or counts_up(values)
        or stands_apart(numbers[0, is_numeric], numbers[1:, is_numeric])
    ):
        raise InputError(
            f"line {line} ({', '.join(top[:3])}, ...) may be a header or data; "
            "set header=true or header=false"
        )
    return False
