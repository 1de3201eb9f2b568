"""Delimited text: its first lines settle its form, and pandas reads the rest."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd
from packaging.version import Version

from stepbench.catalog.data_files.cells import NUMBER, decimal_mark
from stepbench.catalog.data_files.head import COMMENT, TOO_LONG, Head, find_head, framed, trimmed
from stepbench.catalog.data_files.layout import Layout
from stepbench.catalog.data_files.paths import open_text
from stepbench.catalog.data_files.table import Table
from stepbench.core.errors import InputError
from stepbench.problems.inputs import check_size

# In order of trust: a comma may be a decimal mark, and a space part of a name.
SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
#: What pandas would respell, though it is a name or a label: 007, or TRUE.
_SPELLED = re.compile(r"0\d|(true|false)$", re.IGNORECASE)
#: One number with a decimal comma, or two integers; and those that no integers are written as.
_ONE_OR_TWO = re.compile(r"[-+]?(0|[1-9]\d*),\d+([eE][-+]?\d+)?")
_NO_INTEGERS = re.compile(r"-0,|.*,0\d")
_GAPS = ["", "NA", "NaN", "nan", "null"]
# Before 3.1, pandas loses the last bit of a number unless it is asked not to.
_EXACT = {"float_precision": "round_trip"} if Version(pd.__version__) < Version("3.1") else {}


def first_lines(lines: Iterable[str]) -> list[str]:
    """Up to 60 lines besides comments and empty ones; fewer if they are long."""
    taken, count, size = [], 0, 0
    for line in lines:
        taken.append(line)
        if line.strip(' ,;|\t\r\n"') and not COMMENT.match(line):
            count, size = count + 1, size + len(line)
        if count >= 60 or (count >= 12 and size > 200_000):
            break
    return taken


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    return map(trimmed, csv.reader(lines, delimiter=separator, skipinitialspace=True))


def separator_of(lines: list[str], layout: Layout, *, phrases: bool = True) -> str:
    """The one that gives the most lines the same number of cells."""
    if layout.separator:
        return SEPARATORS[layout.separator]
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not COMMENT.match(line)] or lines
    scores = {}
    for separator in SEPARATORS.values():
        if sum(separator in line for line in lines) > len(lines) / 2:
            with suppress(csv.Error):  # under the wrong separator, a long line is too long a cell
                reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
                rows = [row for row in reader if len(row) > 1]
                # Spaces part only numbers, where a column may hold phrases.
                if len(rows) > len(lines) / 2 and (
                    separator != " " or not phrases or NUMBER.fullmatch(rows[-1][1].strip())
                ):
                    scores[separator] = max(Counter(map(len, rows)).values())
    return max(scores, key=scores.__getitem__, default=",")


def _has_only_decimal_commas(lines: list[str], layout: Layout) -> bool:
    """Whether lines like 1,25 are one column. Unless the file casts doubt on it, they are two."""
    filled = [line.strip() for line in lines if line.strip() and not COMMENT.match(line)]
    pairs = [line for line in filled if "," in line]
    is_open = not layout.separator and layout.decimal != "point"
    if not (is_open and pairs and all(map(_ONE_OR_TWO.fullmatch, pairs))):
        return False
    # A line of one cell, such as a header, would not fit two columns.
    doubts = len(pairs) < len(filled) or any(map(_NO_INTEGERS.match, pairs))
    if doubts and not layout.decimal:
        raise InputError(
            f"{pairs[0]!r} may be one number or two; set decimal=comma if the file has one "
            "column, or else separator=comma"
        )
    return layout.decimal == "comma"


def read_text(
    file: Path, layout: Layout, named: set[str], missing: bool | None, head: Head | None = None
) -> Table:
    """`named` are the columns that options name. A format that knows its `head` gives it."""
    with open_text(file, layout.encoding) as text:
        lines = first_lines(text)
    separator = ";" if _has_only_decimal_commas(lines, layout) else separator_of(lines, layout)
    head = head or find_head(list(split(lines, separator)), layout, named)
    decimal, width = layout.decimal or decimal_mark(head.body, separator), len(head.header)
    check_size("by its size, the table", file.stat().st_size // max(map(len, lines)), width)
    ends = [line[len(line.rstrip(f'{separator}" \r\n')) :] for line in lines]
    # pandas may drop the excess of a long row in silence, so a spare column is there to show it.
    columns = range(width + 1 + max(end.count(separator) for end in ends) * (separator != " "))
    some = [head.body[-1], *(row[:3] for row in head.body)]
    spelled = {place for row in some for place, cell in enumerate(row) if _SPELLED.match(cell)}
    # The first column keeps its NA, so that a row of them is not taken for an empty one.
    gaps = {p: _GAPS if p else [""] for p in columns} if missing and separator != " " else [""]
    with (
        open_text(file, layout.encoding) as text,
        warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning),
    ):
        # pandas reads a path in parallel, but it miscounts some empty lines as it skips them.
        above = list(islice(split(text, separator), head.skip))
        is_plain = not above or (head.skip == 1 and all(above) and text.newlines in ("\n", "\r\n"))
        source, skip = (file, head.skip) if is_plain and text.encoding == "utf-8" else (text, 0)
        try:
            frame = pd.read_csv(
                source,
                sep=r"\s+" if separator == " " else separator,
                decimal="," if decimal == "comma" else ".",
                header=None,
                names=columns,
                skiprows=skip,
                skip_blank_lines=False,
                skipinitialspace=any(f"{separator} " in line or line[0] == " " for line in lines),
                dtype=dict.fromkeys(spelled, object) or None,
                keep_default_na=False,
                na_values=gaps,
                **_EXACT,
            )
        except pd.errors.ParserError as error:
            cause = str(error).replace("EOF inside string", "a quote is never closed,")
            if long := re.search(r"in line (\d+), saw (\d+)", cause):
                cause = TOO_LONG.format(f"line {int(long[1]) + head.skip - skip}", long[2], width)
            raise InputError(cause.split("C error: ")[-1].strip()) from None
    if not isinstance(frame.index, pd.RangeIndex):  # pandas makes an index of the excess
        raise InputError(TOO_LONG.format(f"line {head.skip + 1}", "more", width))
    table = framed(frame, head, decimal, layout)
    if missing and separator == " ":
        for row in table.kept[0][~table.is_filled[table.kept[0], width - 1]][:1]:
            raise InputError(f"{table.line(row)} has too few cells; write NA in a gap")
    if head.header[0] == "ID_REF" and layout.names is None:  # GEO's probes, which may be numbers
        table.name_rows(0)
    return table
