"""Types for the options of problems and solvers. They are checked before anything runs."""

from typing import Annotated, TypeAlias, TypeVar

import msgspec

_Kind = TypeVar("_Kind")

#: Any type that msgspec knows, to be checked too. A bare annotation is only a hint.
Checked: TypeAlias = Annotated[_Kind, msgspec.Meta()]
Flag: TypeAlias = Checked[bool]
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]
Natural: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]
Positive: TypeAlias = Annotated[float, msgspec.Meta(gt=0)]
NonNegative: TypeAlias = Annotated[float, msgspec.Meta(ge=0)]
Share: TypeAlias = Annotated[float, msgspec.Meta(gt=0, le=1)]
BelowOne: TypeAlias = Annotated[float, msgspec.Meta(ge=0, lt=1)]
AtLeastOne: TypeAlias = Annotated[float, msgspec.Meta(ge=1)]
