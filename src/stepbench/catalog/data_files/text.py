"""Find the table in delimited text from its first lines, and let pandas read the rest."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stepbench.catalog.data_files import rules
from stepbench.catalog.data_files.head import Head, find_head, is_footnote
from stepbench.catalog.data_files.layout import Layout
from stepbench.catalog.data_files.paths import open_text
from stepbench.catalog.data_files.table import Table
from stepbench.core.errors import InputError
from stepbench.problems.inputs import check_size

# In order of trust: a comma may be a decimal mark, and a space part of a name.
SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
_MARKED = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_TOO_LONG = "line {} has {} cells, but the table has {} columns"
_GAPS = ["", "NA", "NaN", "nan", "null"]


def first_lines(lines: Iterable[str]) -> list[str]:
    """Up to 60 lines besides comments and empty ones; fewer if they are long."""
    taken, count, size = [], 0, 0
    for line in lines:
        taken.append(line)
        if line.strip(' ,;|\t\r\n"') and not rules.COMMENT.match(line):
            count, size = count + 1, size + len(line)
        if count >= 60 or (count >= 12 and size > 200_000):
            break
    return taken


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Each row's cells, without spaces around them or empty ones at the end."""
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        while row and not row[-1].strip():
            row.pop()
        yield list(map(str.strip, row))


def separator_of(lines: list[str], layout: Layout, *, phrases: bool = True) -> str:
    """The one that gives the most lines the same number of cells."""
    if layout.separator:
        return SEPARATORS[layout.separator]
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not rules.COMMENT.match(line)] or lines

    def agreement(separator: str) -> int:
        if sum(separator in line for line in lines) <= len(lines) / 2:
            return 0
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            rows = [row for row in reader if len(row) > 1]
        except csv.Error:  # under the wrong separator, a long line is too long a cell
            return 0
        # Spaces part only numbers, where a column may hold phrases.
        if len(rows) <= len(lines) / 2 or (
            separator == " " and phrases and not rules.NUMBER.fullmatch(rows[-1][1].strip())
        ):
            return 0
        return max(Counter(map(len, rows)).values())

    scores = {separator: agreement(separator) for separator in SEPARATORS.values()}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def decimal_mark(rows: Iterable[list[str]], separator: str) -> str | None:
    """1,234 and 1.234 may be a fraction or a thousand, unless other cells settle it."""
    marked = list(islice((row for row in rows if any(map(_MARKED.fullmatch, row))), 60))
    cells = list(chain.from_iterable(row[:1000] for row in marked))
    if not (fractions := list(filter(_MARKED.fullmatch, cells))):
        return None
    if clear := [cell for cell in fractions if not _GROUPED.fullmatch(cell)]:
        return "point" if any("." in cell for cell in clear) else "comma"
    name = "point" if "." in fractions[0] else "comma"
    has_hundreds = any(len(cell) == 3 and cell.isdigit() for cell in cells)
    if name == "comma" or separator == ";" or has_hundreds:
        raise InputError(
            f"{fractions[0]!r} may be a fraction or a thousand; remove any thousands "
            f"separators, or if it is a fraction, set decimal={name}"
        )
    return name


def read_text(file: Path, layout: Layout, named: set[str], missing: bool | None) -> Table:
    with open_text(file, layout.encoding) as text:
        lines = first_lines(text)
    separator = separator_of(lines, layout)
    head = find_head(list(split(lines, separator)), layout, named)
    table = read_body(file, layout, head, separator, missing)
    if head.header[0] == "ID_REF" and layout.names is None:  # GEO's probes, which may be numbers
        table.name_rows(0)
    return table


def read_body(
    file: Path, layout: Layout, head: Head, separator: str, missing: bool | None
) -> Table:
    with open_text(file, layout.encoding) as text:
        lines, width = first_lines(text), len(head.header)
    check_size("by its size, the table", file.stat().st_size // max(map(len, lines)), width)
    ends = [line[len(line.rstrip(f'{separator}" \r\n')) :] for line in lines]
    # pandas may drop the excess of a long row in silence, so a spare column is there to show it.
    columns = range(width + 1 + max(end.count(separator) for end in ends) * (separator != " "))
    # Names stay as they are written, such as 007.
    is_name = re.compile(r"0\d|.*[a-df-zA-DF-Z]").match
    last = head.body[-1]
    words = {p for p, cell in enumerate(last) if is_name(cell) and cell not in _GAPS}
    words |= {0} if any(is_name(row[0]) for row in head.body) else set()
    # The first column keeps its NA, so that a row of them is not taken for an empty one.
    gaps = {p: _GAPS if p and p not in words else [""] for p in columns}

    def read(decimal: str | None) -> pd.DataFrame:
        with _body(file, layout, head.skip, separator) as (source, skip):
            try:
                return pd.read_csv(
                    source,
                    sep=r"\s+" if separator == " " else separator,
                    decimal="," if decimal == "comma" else ".",
                    header=None,
                    names=columns,
                    skiprows=skip,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    converters=dict.fromkeys(words, str),
                    keep_default_na=False,
                    na_values=gaps if missing and separator != " " else [""],
                )
            except pd.errors.ParserError as error:
                cause = str(error).replace("EOF inside string", "a quote is never closed,")
                if long := re.search(r"in line (\d+), saw (\d+)", cause):
                    cause = _TOO_LONG.format(int(long[1]) + head.skip - skip, long[2], width)
                raise InputError(cause.split("C error: ")[-1].strip()) from None

    frame = read(decimal := layout.decimal or decimal_mark(head.body, separator))
    kinds = frame.dtypes.iloc[:width].drop(words, errors="ignore")
    if not decimal and any(kind.kind != "i" for kind in kinds):  # the first lines did not tell
        with open_text(file, layout.encoding) as text:
            comma = '"' if separator == "," else ","
            rest = (line for line in islice(text, head.skip, None) if "." in line or comma in line)
            decimal = decimal_mark(split(rest, separator), separator)
        frame = read(decimal) if decimal == "comma" else frame
    table = framed(frame, head, decimal or "point")
    if missing and separator == " ":
        for row in np.flatnonzero(frame[width - 1].isna() | frame[width - 1].eq("")):
            if row in table.kept[0]:
                raise InputError(f"line {head.skip + row + 1} has too few cells; write NA in a gap")
    return table


@contextmanager
def _body(file: Path, layout: Layout, skip: int, separator: str) -> Iterator[tuple[Any, int]]:
    """What pandas is to read, and the rows that it is to skip.

    It reads a path in parallel, but it miscounts the empty lines of some files as it skips them.
    """
    with (
        open_text(file, layout.encoding) as text,
        warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning),
    ):
        above = list(islice(split(text, separator), skip))
        is_plain = skip == 1 and all(above) and text.newlines in ("\n", "\r\n")
        yield (file, skip) if text.encoding == "utf-8" and (is_plain or not skip) else (text, 0)


def framed(frame: pd.DataFrame, head: Head, decimal: str) -> Table:
    """The body's table, without empty rows and columns, or footnotes."""
    width, lines = len(head.header), range(head.skip + 1, head.skip + len(frame) + 1)
    if not isinstance(frame.index, pd.RangeIndex):  # pandas makes an index of the excess
        raise InputError(f"line {lines[0]} has more cells than the table's {width} columns")
    table = Table(frame, head.header + [""] * (frame.shape[1] - width), decimal, lines)
    rows, columns = table.kept
    blank = np.flatnonzero(np.isnan(table.numbers).all(axis=1)).tolist()
    cells = frame.iloc[blank].to_numpy(object, na_value="") if blank else []
    bare = {row: [str(c).strip() for c in own] for row, own in zip(blank, cells, strict=True)}
    for row in (row for row, own in bare.items() if not any(own)):
        del rows[row]
    while (row := next(reversed(rows))) in bare and len(rows) > 1:
        own = bare[row][: max(p for p, cell in enumerate(bare[row]) if cell) + 1]
        if not is_footnote(own, width):
            break
        del rows[row]
        head.notes.append(f"passed over the text on line {lines[row]}")
    kept = np.fromiter(rows, int)
    for place in [p for p in reversed(columns) if not columns[p]]:
        if place in table.words:
            filled = kept[list(map(bool, table.texts(1, place)))]
        else:
            filled = kept[~np.isnan(table.numbers[kept, place])]
        if place >= width and len(filled):
            raise InputError(_TOO_LONG.format(lines[filled[0]], place + 1, width))
        if not len(filled):
            del columns[place]
    table.notes, table.annotations = head.notes, head.annotations
    return table
