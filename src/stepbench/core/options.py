"""Check options against a function's signature before anything runs."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import numpy as np

from stepbench.core.errors import InputError, unknown_name


def checked(name: str, value: Any, kind: Any) -> Any:
    """`value` as the annotated type, or an InputError that names it."""
    value = value.item() if isinstance(value, np.generic) else value
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        reason = str(error).replace("`", "").replace(" | null", "")
        if choices := _choices(msgspec.inspect.type_info(kind)):
            reason = f"choose from {', '.join(map(str, choices))}"
        raise InputError(f"wrong {name}={value!r}: {reason[0].lower()}{reason[1:]}") from None


def _choices(info: Any) -> list[Any]:
    members = getattr(info, "types", [info])
    return [choice for member in members for choice in getattr(member, "values", ())]


def is_ours(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith("stepbench.")


def parameters_of(function: Callable[..., Any], skip: int = 0) -> dict[str, inspect.Parameter]:
    """The function's options: its named parameters after the first `skip`."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return {p.name: p for p in parameters if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)}


def check_options(
    owner: str, function: Callable[..., Any], options: Mapping[str, Any], skip: int = 0
) -> dict[str, Any]:
    """The options, converted to the types that stepbench's own functions annotate."""
    parameters = parameters_of(function, skip)
    takes_any = inspect.getfullargspec(function).varkw is not None
    for name in options:
        if name not in parameters and not takes_any:
            raise unknown_name(f"option of {owner}", name, parameters)
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in options:
            raise InputError(f"{owner} needs the option {name!r}")
    # A user's annotations are hints, and may name types that cannot be checked.
    if not is_ours(function):
        return dict(options)
    kinds = inspect.get_annotations(function, eval_str=True)
    try:
        return {name: checked(name, value, kinds.get(name, Any)) for name, value in options.items()}
    except InputError as error:
        raise InputError(f"{owner}: {error}") from None
