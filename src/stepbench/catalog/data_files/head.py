"""Find where a table begins, and its header, from its first rows."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stepbench.catalog.data_files import rules
from stepbench.catalog.data_files.layout import Layout
from stepbench.core.errors import InputError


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
    usual = [len(row) for row in rows if row and not rules.COMMENT.match(row[0])] or [1]
    width = Counter(usual[len(usual) // 3 :]).most_common(1)[0][0]
    first = filled[-1]
    for index, following in pairwise(filled):
        # A comment as wide as the table is its header only if numbers follow, as in `savetxt`.
        after = rows[following]
        is_data = not rules.COMMENT.match(after[0]) and any(map(rules.NUMBER.fullmatch, after))
        if not rules.is_remark(rows[index], width) and (is_data or rows[index][0][:1] != "#"):
            first = index
            break
    top, below = rows[first], [row for row in rows[first + 1 :] if row]
    below = [row for row in below if not is_footnote(row, width)]
    if below and len(top) == width - 1 and not any(map(rules.NUMBER.fullmatch, top)):
        starts = [row[0] for row in below]  # R writes no header above its rows' names
        if not rules.NUMBER.fullmatch(starts[-1]) or starts[-1] == str(len(below)):
            top = ["", *top]
    width = max(width, len(top), *map(len, below if layout.header is False else ()))
    top = top + [""] * (width - len(top))
    has_header = layout.header
    if has_header is None:
        used = [p for p in range(min(width, 1000)) if any(any(r[p : p + 1]) for r in (top, *below))]
        numbers = np.array([[_number(row[p : p + 1]) for p in used] for row in (top, *below)])
        has_header = any(rules.plain(cell) in named for cell in top if named and not cell.isdigit())
        has_header = has_header or rules.is_header([top[p] for p in used], numbers[0], numbers[1:])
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


def _number(cell: list[str]) -> float:
    return float(cell[0].replace(",", ".")) if cell and rules.NUMBER.fullmatch(cell[0]) else np.nan


def is_footnote(row: list[str], width: int) -> bool:
    """A lone word may be a sample's name, so a footnote needs several."""
    start = next(filter(None, row))
    has_words = " " in start and not any(map(rules.NUMBER.fullmatch, row))
    return bool(has_words or rules.COMMENT.match(start)) and rules.is_remark(row, width)
