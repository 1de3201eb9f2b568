"""Find the table in a delimited text file, as spreadsheets export and people edit them."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc

from stepbench.catalog.data_files.cells import Cells
from stepbench.catalog.data_files.layout import Layout
from stepbench.catalog.data_files.numerals import are_numbers, decimal_mark, parse_numbers
from stepbench.catalog.data_files.roles import MISSING, counts_up, plain, stands_apart
from stepbench.catalog.data_files.sheet import Sheet
from stepbench.core.errors import InputError
from stepbench.core.points import Array


def find_table(cells: Cells, layout: Layout, labels: str | None) -> Sheet:
    lengths = np.diff(cells.starts)
    width = Counter(lengths[len(lengths) // 3 :].tolist()).most_common(1)[0][0]
    first, stop = 0, len(lengths)
    while first < stop - 1 and _is_remark(cells.row(first), width, above=True):
        first += 1
    while first < stop - 1 and _is_remark(cells.row(stop - 1), width, above=False):
        stop -= 1
    lines, lengths = cells.lines[first:stop], lengths[first:stop]
    top, last = cells.row(first), cells.row(stop - 1)
    has_names = not are_numbers(last)[0] or last[0] == str(len(lines) - 1)
    lacks_corner = len(top) == width - 1 and has_names and not are_numbers(top).any()  # as R writes
    top = [""] * lacks_corner + top
    width = max(width, len(top))
    for row in np.flatnonzero(lengths > width):
        raise InputError(
            f"line {lines[row]} has {lengths[row]} cells, but the table has {width} columns"
        )
    top, last = (row + [""] * (width - len(row)) for row in (top, last))

    present = np.arange(width) < lengths[:, None]
    present[0] = np.roll(present[0], int(lacks_corner))
    expected = present & are_numbers(last)
    expected[0] = False
    text = cells.rows(first, stop)
    decimal = layout.decimal or decimal_mark(text, cells.separator)
    numbers = _spread(parse_numbers(text, decimal, expected[present]), present, np.nan)
    filled = _spread(np.asarray(pc.not_equal(text, "")), present, False)
    if len(used := np.flatnonzero(filled.any(axis=0))) < width:
        numbers, top = numbers[:, used], [top[column] for column in used]

    has_header = layout.header
    skip = int(_has_header(top, numbers, labels, lines[0]) if has_header is None else has_header)
    if len(lines) == skip:
        raise InputError("it has a header, but no rows")

    def cell(row: int, column: int) -> str:
        return cells.cell(first + skip + row, used[column]) if skip + row else top[column]

    sheet = Sheet(numbers[skip:], cell, top if skip else None, lines[skip:])
    sheet.notes.append(f"header on line {lines[0]}" if skip else "no header")
    if remarks := cells.lines[:first] + cells.lines[stop:]:
        sheet.notes.append(f"passed over the text on line {', '.join(map(str, remarks))}")
    return sheet


def _spread(values: Array, present: Array, fill: float) -> Array:
    """The values as a matrix, with `fill` where a row is short."""
    if present.all():
        return values.reshape(present.shape)
    matrix = np.full(present.shape, fill, values.dtype)
    matrix[present] = values
    return matrix


def _is_remark(row: list[str], width: int, *, above: bool) -> bool:
    """A title or a footnote: text in a few cells. Below the table, a lone word may be a sample."""
    filled = [cell for cell in row if cell]
    numeric = are_numbers(filled)
    if filled[0].startswith("#") and len(row) != width:
        return True
    is_short = len(filled) <= max(1, (width - 1) // 2) or (
        len(row) < width - 1 and not numeric.any()
    )
    if numeric[0] or not is_short or width == 1:
        return False
    return above or (" " in filled[0] and not numeric.any())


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
    # pandas heads unnamed columns 0, 1, 2, ...
    is_default = len(values) > 2 and np.array_equal(values, np.arange(len(values)))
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
