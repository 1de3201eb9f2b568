"""Settled references: those that a folder keeps, and those that come with the zoo."""

import math
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TypeAlias

import msgspec
import pyarrow as pa

from stepbench.core.errors import InputError

FILE = "references.json"
SHIPPED = Path(__file__).with_name(FILE)


class Settled(msgspec.Struct, frozen=True):
    """How far one variant of a problem was carried on.

    Attributes
    ----------
    problem : str
        Its name at the time, for whoever reads the file.
    value : float
        The lowest feasible objective.
    remaining : float or None
        How much further that may fall; None if it was still falling.
    seconds : float
        The time that was allowed.
    """

    problem: str
    fingerprint: str
    variant: int
    value: float
    remaining: float | None
    seconds: float


#: By fingerprint and variant.
References: TypeAlias = dict[tuple[str, int], Settled]


def keyed(entries: Iterable[Settled]) -> References:
    return {(entry.fingerprint, entry.variant): entry for entry in entries}


def read_references(folder: Path | None) -> References:
    """Those that the folder keeps; none if it has no such file."""
    if folder is None or not (file := folder / FILE).exists():
        return {}
    try:
        return keyed(msgspec.json.decode(file.read_bytes(), type=list[Settled]))
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"cannot read {file}: {error}; delete it to settle anew") from None


def encoded(references: References) -> bytes:
    return msgspec.json.format(msgspec.json.encode(list(references.values())), indent=1) + b"\n"


@cache
def shipped() -> References:
    """For the zoo's defaults and the built-in suites."""
    return read_references(SHIPPED.parent)


def with_references(table: pa.Table, references: References) -> pa.Table:
    """The runs, with the `settled` value and the `remaining` fall of their problems."""
    known = shipped() | references
    keys = zip(table["fingerprint"].to_pylist(), table["variant"].to_pylist(), strict=True)
    found = [known.get(key) for key in keys]
    values = [entry.value if entry else math.nan for entry in found]
    falls = [
        math.inf if not entry or entry.remaining is None else entry.remaining for entry in found
    ]
    for name, column in {"settled": values, "remaining": falls}.items():
        table = table.append_column(name, pa.array(column, pa.float64()))
    return table
