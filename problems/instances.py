"""Ready-made instances of a problem that also takes the user's data."""

from collections.abc import Callable
from typing import Any, TypeVar

from stepbench.core.errors import InputError
from stepbench.core.options import check_options, require_finite

Built = TypeVar("Built")


def instance_of(factory: Callable[..., Built], settings: dict[str, Any], **own: Any) -> Built:
    """The factory's problem, with the instance's own arguments and the user's other options."""
    if fixed := settings.keys() & {"data", "labels"}:
        raise InputError(f"it brings its own {min(fixed)}; for yours, use {factory.__name__}")
    require_finite(factory, options := check_options(factory.__name__, factory, own | settings))
    return factory(**options)
