"""Numbers as text, with a point or a comma as the decimal mark."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepbench.core.errors import InputError
from stepbench.core.points import Array

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def are_numbers(texts: Sequence[str]) -> Array:
    """With either mark."""
    pointed = pc.replace_substring(pa.array(texts, pa.string()), ",", ".")
    return np.asarray(pc.match_substring_regex(pointed, _NUMBER))


def parse_numbers(cells: pa.ChunkedArray, decimal: str, expected: Array) -> Array:
    """Each cell's value, or NaN. It is five times as fast where numbers are `expected`."""
    values, start = np.full(len(cells), np.nan), 0
    for chunk in cells.chunks:
        if decimal == "comma":
            # A point would then group digits, and must not pass for a decimal mark.
            chunk = pc.replace_substring(pc.replace_substring(chunk, ".", "_"), ",", ".")
        own, usual = (array[start : start + len(chunk)] for array in (values, expected))
        with suppress(pa.ArrowInvalid):
            own[usual] = np.asarray(chunk.filter(usual).cast(pa.float64()))
        rest = chunk.filter(is_open := ~np.isfinite(own))
        rest = pc.if_else(pc.match_substring_regex(rest, _NUMBER), pc.utf8_ltrim(rest, "+"), "nan")
        own[is_open] = np.asarray(rest.cast(pa.float64()))
        start += len(chunk)
    return values


def decimal_mark(cells: pa.ChunkedArray, separator: str) -> str:
    """1,234 and 1.234 may be a fraction or a thousand, unless other cells settle it."""
    for name, mark in [("point", "."), ("comma", ",")]:
        doubtful = None
        for chunk in cells.chunks:
            marked = chunk.filter(pc.match_substring(chunk, mark))
            marked = _matching(rf"^[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?$", marked)
            if len(_matching(rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$", marked)) < len(marked):
                return name
            if len(marked):
                doubtful = doubtful or marked[0].as_py()
        if doubtful and (
            name == "comma" or separator == ";" or len(_matching(r"^[1-9]\d\d$", cells))
        ):
            raise InputError(
                f"{doubtful!r} may be a fraction or a thousand; remove any thousands "
                f"separators, or if it is a fraction, set decimal={name}"
            )
        if doubtful and not len(_matching(r"^[-+]?\d*,\d+$", cells)):
            return name
    return "point"


def _matching(pattern: str, cells: pa.Array) -> pa.Array:
    return cells.filter(pc.match_substring_regex(cells, pattern))
