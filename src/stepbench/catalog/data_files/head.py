"""Where a table begins and ends among a file's rows, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stepbench.catalog.data_files.cells import MISSING, NUMBER, grouped, parse, plain
from stepbench.catalog.data_files.doubts import is_an_axis, is_whole
from stepbench.catalog.data_files.layout import Layout
from stepbench.catalog.data_files.table import Table
from stepbench.core.errors import InputError

#: Comments, and the lines with which GEO describes a series.
COMMENT = re.compile(r"#|[!^]\w")
TOO_LONG = "{} has {} cells, but the table has {} columns"


class Head(NamedTuple):
    """The top of a table. Its body begins after `skip` rows, with `body`."""

    header: list[str]
    skip: int
    body: list[list[str]]
    notes: list[str]
    #: Rows that describe each column, as in GEO and GCT files.
    annotations: list[list[str]]


def find_head(rows: list[list[str]], layout: Layout, named: set[str]) -> Head:
    """Pass over titles, and settle the header. `named` are the columns that options name."""
    if not (filled := [index for index, row in enumerate(rows) if row]):
        raise InputError("it is empty")
    usual = [len(row) for row in rows if row and not COMMENT.match(row[0])] or [1]
    width, first = Counter(usual[len(usual) // 3 :]).most_common(1)[0][0], filled[-1]
    for index, following in pairwise(filled):
        # A comment as wide as the table is its header only if numbers follow, as in `savetxt`.
        is_data = not COMMENT.match(rows[following][0]) and _has_numbers(rows[following])
        is_data |= layout.header is False and rows[index][0][1:].isidentifier()  # `#SampleID`
        if not _is_remark(rows[index], width) and (is_data or rows[index][0][:1] != "#"):
            first = index
            break
    top, below = rows[first], [r for r in rows[first + 1 :] if r and not _is_footnote(r, width)]
    is_short = below and len(top) == width - 1 and not _has_numbers(top)
    if is_short and (not _has_numbers(below[-1][:1]) or below[-1][0] == str(len(below))):
        top = ["", *top]  # R writes no header above its rows' names
    width = max(width, len(top), *map(len, below if layout.header is False else ()))
    top, has_header = top + [""] * (width - len(top)), layout.header
    if has_header is None:
        has_header = any(plain(cell) in named for cell in top if named and not cell.isdigit())
        has_header = has_header or _is_header(top, below)
    if has_header is None:
        raise InputError(
            f"line {first + 1} ({', '.join(top[:3])}, ...) may be a header or data; "
            "set header=true or header=false"
        )
    if has_header and not below:
        raise InputError("it has a header, but no rows")
    notes = [f"header on line {first + 1}" if has_header else "no header"]
    notes += [f"passed over the text above line {first + 1}"] * (first != filled[0])
    described = [row for row in rows[:first] if row and row[0].startswith("!Sample_")]
    if has_header:
        return Head(top, first + 1, below, notes, described)
    return Head([""] * width, first, [top, *below], notes, [])


def _is_header(top: list[str], rest: list[list[str]]) -> bool | None:
    """Whether words stand above numbers; None if they are numbers, but unlike the rows below."""
    rows = [(row + [""] * len(top))[: min(len(top), 1000)] for row in (top, *rest)]
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    numbers = np.array([list(map(_number, column)) for column in columns]).T
    first, below, corner = numbers[0], numbers[1:], columns[0][0]
    is_numeric = np.isfinite(below).sum(axis=0) > len(below) / 2
    words = np.isnan(first) & [plain(column[0]) not in MISSING for column in columns]
    if not rest:
        return bool(np.isnan(first).all())
    if not is_numeric.any() or words[is_numeric].mean() >= 0.5:
        return True
    row, below = (part[..., is_numeric & np.isfinite(first)] for part in (first, below))
    is_range = len(row) > 2 and np.array_equal(row, np.arange(len(row)))  # as pandas heads columns
    is_rounder = len(row) > 2 and is_whole(row) and (below % 1 != 0).mean() > 0.95
    if (is_range and is_rounder) or (not corner and (is_range or not is_numeric[0])):
        return True
    doubted = words.any() or not corner or is_range or is_rounder or is_an_axis(row, below)
    return None if doubted else False


def _number(cell: str) -> float:
    if NUMBER.fullmatch(cell):
        return float(cell.replace(",", "."))
    return 1e3 if grouped(cell) else np.nan


def _has_numbers(row: Sequence[str]) -> bool:
    return any(map(NUMBER.fullmatch, row))


def _is_remark(row: Sequence[str], width: int) -> bool:
    """A title or a note: text in a few of a row's cells."""
    filled = [cell for cell in row if cell]
    if COMMENT.match(filled[0]) and (len(row) != width or filled[0][0] != "#"):
        return True
    is_short = len(filled) <= max(len(row) != width, (width - 1) // 2)
    is_short |= len(row) < width - 1 and not _has_numbers(filled)
    return is_short and width > 1 and not _has_numbers(filled[:1])


def _is_footnote(row: list[str], width: int) -> bool:
    """A lone word may be a sample's name, so a footnote needs several."""
    start = next(filter(None, row), "#")
    has_words = " " in start and not _has_numbers(row)
    return not row or (bool(has_words or COMMENT.match(start)) and _is_remark(row, width))


def trimmed(row: Iterable[str]) -> list[str]:
    """The cells without spaces around them, or empty ones at the end."""
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def framed(frame: Any, head: Head, decimal: str, layout: Layout) -> Table:
    """The body's table, without empty rows and columns, or footnotes."""
    width, numbers = len(head.header), partial(parse, decimal=decimal, groups=bool(layout.decimal))
    table = Table(frame, head.header + [""] * (frame.shape[1] - width), numbers, head.skip)
    table.notes, table.annotations = head.notes, head.annotations
    rows = np.flatnonzero(table.is_filled.any(axis=1))
    while len(rows) > 1 and np.isnan(table.numbers[rows[-1]]).all():
        if not _is_footnote(trimmed(table.texts(0, rows[-1])), width):
            break
        table.notes.append(f"passed over the text on {table.line(rows[-1])}")
        rows = rows[:-1]
    is_filled = table.is_filled[: rows[-1] + 1]
    for row, excess in np.argwhere(is_filled[:, width:])[:1]:
        raise InputError(TOO_LONG.format(table.line(row), width + excess + 1, width))
    table.kept = [rows, np.flatnonzero(is_filled.any(axis=0) | table.titles[1].astype(bool))]
    return table
