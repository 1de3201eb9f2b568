"""What a user may say about the form of a data file."""

from typing import Literal

import msgspec


class Layout(msgspec.Struct, frozen=True):
    """Settles what a file leaves open. A missing value is inferred, or asked for."""

    samples: Literal["rows", "columns"] = "rows"
    header: bool | None = None
    #: The column that names the rows; false if there is none.
    names: str | int | bool | None = None
    ignore: str | int | tuple[str | int, ...] = ()
    separator: Literal["tab", "semicolon", "bar", "comma", "space"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str = "utf-8-sig"
    variable: str | None = None
    format: str | None = None
