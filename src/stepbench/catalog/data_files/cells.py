"""Names and numbers, as people write them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stepbench.core.errors import InputError, unknown_name
from stepbench.core.points import Array

MISSING = {"", "na", "n/a", "nan", "null", "<na>", "#n/a", "?", "-"}
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
#: For each decimal mark, a number whose thousands are set apart by some other mark.
_GROUPED = {
    "point": re.compile(r"[-+]?[1-9]\d{0,2}([,'’\s]\d{3})+(\.\d+)?"),  # noqa: RUF001
    "comma": re.compile(r"[-+]?[1-9]\d{0,2}([.'’\s]\d{3})+(,\d+)?"),  # noqa: RUF001
}
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")


def plain(text: str) -> str:
    """The text without what people vary freely: case and spacing."""
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold()


def find_name(name: str, among: Mapping[int, str], kind: str) -> int:
    """The place of a name, whatever its case; or else, of a number from 1."""
    places = [place for place, known in among.items() if known == name]
    places = places or [place for place, known in among.items() if plain(known) == plain(name)]
    if len(places) > 1:
        raise InputError(f"{len(places)} {kind}s are named {name!r}")
    if not places and not (name.isdigit() and int(name) - 1 in among):
        raise unknown_name(kind, name, list(filter(None, among.values()))[:1000])
    return places[0] if places else int(name) - 1


def places_of(features: Sequence[str], known: Sequence[str]) -> list[int]:
    spellings: dict[str, dict[int, str]] = {}
    for place, name in enumerate(known):
        spellings.setdefault(plain(name), {})[place] = name
    if lacking := [name for name in features if plain(name) not in spellings]:
        some = ", ".join(map(repr, lacking[:5]))
        raise InputError(f"it lacks {len(lacking):,} of the {len(features):,} features: {some}")
    return [find_name(name, spellings[plain(name)], "feature") for name in features]


def decimal_mark(rows: Iterable[list[str]], separator: str) -> str:
    """1,234 and 1.234 may be a fraction or a thousand, unless other cells settle it."""
    cells = [cell for row in rows for cell in row[:1000]]
    fractions = list(filter(_FRACTION.fullmatch, cells))
    if clear := [cell for cell in fractions if not grouped(cell)]:
        return "point" if any("." in cell for cell in clear) else "comma"
    has_hundreds = any(len(cell) == 3 and cell.isdigit() for cell in cells)
    if fractions and ("," in fractions[0] or separator == ";" or has_hundreds):
        raise InputError(
            f"{fractions[0]!r} may be a fraction or a thousand; say which mark is the decimal "
            "one: decimal=point or decimal=comma"
        )
    return "comma" if separator == ";" else "point"


def grouped(text: str) -> str | None:
    """The decimal mark under which the text is a number with its thousands set apart."""
    return next((mark for mark, form in _GROUPED.items() if form.fullmatch(text)), None)


def parse(cells: Any, decimal: str, *, groups: bool) -> Array:
    """Each cell's number, or NaN. With `groups`, thousands may be set apart."""
    top = cells.iloc[:1000] if len(cells) > 1000 else ()
    if len(set(top)) > 900 and np.isnan(parse(top, decimal, groups=groups)).all():
        return np.full(len(cells), np.nan)  # names, which are slow to try
    if groups:
        form, marks = _GROUPED[decimal], r"[^-+\d.]" if decimal == "point" else r"[^-+\d,]"
        cells = cells.map(
            lambda c: re.sub(marks, "", c) if type(c) is str and form.fullmatch(c) else c
        )
    if decimal == "comma":  # a point must not pass for the mark
        cells = cells.replace({r"\.": "_"}, regex=True).replace({",": "."}, regex=True)
    is_number = pd.to_numeric(cells, errors="coerce").notna()  # its values may lose a digit
    return np.asarray(cells.astype(object).where(is_number, np.nan), np.float64)


def fault_of(text: str, *, offers_nan: bool) -> str:
    """Why a cell is no number, and what to do."""
    if plain(text) in MISSING:
        remedy = "fill it in or remove it" + ", or set missing=nan" * offers_nan
        return f"has a missing value ({text!r}); {remedy}"
    if _FRACTION.fullmatch(text) or grouped(text):
        mark = grouped(text) if not _FRACTION.fullmatch(text) else None
        option = f"decimal={mark}" if mark else "decimal=point or decimal=comma"
        return f"holds {text!r}; write all numbers alike, and set {option}"
    return f"holds {text!r}, which is not a finite number"
