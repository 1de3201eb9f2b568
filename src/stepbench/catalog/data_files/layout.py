"""What a user may say about a data file, and what the problem says about its data."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

import msgspec

from stepbench.core.options import checked


class Layout(msgspec.Struct, frozen=True):
    """Settles what a file leaves open. A missing value is inferred, or asked for."""

    samples: Literal["rows", "columns"] = "rows"
    header: bool | None = None
    #: The column that names the rows; false if there is none.
    names: str | int | bool | None = None
    ignore: str | int | tuple[str | int, ...] = ()
    separator: Literal["tab", "semicolon", "bar", "comma", "space"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    variable: str | None = None
    sheet: str | int | None = None
    format: str | None = None
    dominant: Literal["refuse", "keep"] = "refuse"

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From options as the user wrote them."""
        if options.get("names", "") is None:  # a spec reads `none` as None
            options = {**options, "names": False}
        kinds = {entry.name: entry.type for entry in msgspec.structs.fields(cls)}
        return cls(**{key: checked(key, value, kinds[key]) for key, value in options.items()})


class Use(NamedTuple):
    """What the problem does with the data."""

    #: Whether gaps pass as NaN; None if the problem has no option for that.
    missing: bool | None = None
    rescales_features: bool = False
    #: As the problem's class declares it.
    model: str = ""
