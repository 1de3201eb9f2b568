"""Check options against a function's signature before anything runs."""

import dis
import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, get_args, get_origin

import msgspec
import numpy as np

from stepbench.core.errors import InputError, unknown_name


def checked(name: str, value: Any, kind: Any) -> Any:
    """`value` as the annotated type, or an InputError that names it."""
    value = _plain(value)
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        reason = str(error).replace("`", "").replace(" | null", "")
        if choices := _choices(msgspec.inspect.type_info(kind)):
            if str(value) in choices:  # such as NaN for "nan"
                return str(value)
            reason = f"choose from {', '.join(map(str, choices))}"
        raise InputError(f"wrong {name}={value!r}: {reason[0].lower()}{reason[1:]}") from None


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _choices(info: Any) -> list[Any]:
    members = getattr(info, "types", [info])
    return [choice for member in members for choice in getattr(member, "values", ())]


def parameters_of(function: Callable[..., Any], skip: int = 0) -> dict[str, inspect.Parameter]:
    """The function's options: its named parameters after the first `skip`."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return {p.name: p for p in parameters if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)}


def ignores_other_keywords(function: Any) -> bool:
    """Whether a function or class has a `**kwargs` that its code never reads."""
    inner = function.__init__ if inspect.isclass(function) else function
    if not inspect.isfunction(inner) or hasattr(inner, "__wrapped__"):
        return False
    named = {*inner.__code__.co_cellvars}
    for instruction in dis.get_instructions(inner):
        if instruction.opname.startswith(("LOAD_FAST", "STORE_FAST_LOAD", "LOAD_GLOBAL")):
            named |= set(np.atleast_1d(instruction.argval))  # a pair, from Python 3.13 on
    rest = inspect.getfullargspec(inner).varkw
    return rest is not None and not named & {rest, "locals", "vars"}


def check_options(
    owner: str, function: Callable[..., Any], options: Mapping[str, Any], skip: int = 0
) -> dict[str, Any]:
    """The options, converted to their types where `checked_kinds` has one."""
    parameters = parameters_of(function, skip)
    takes_any = inspect.getfullargspec(function).varkw is not None
    for name in options:
        if name not in parameters and not takes_any:
            raise unknown_name(f"option of {owner}", name, parameters)
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in options:
            raise InputError(f"{owner} needs the option {name!r}")
    kinds = checked_kinds(function)
    try:
        return {
            name: checked(name, value, kinds[name]) if name in kinds else _plain(value)
            for name, value in options.items()
        }
    except InputError as error:
        raise InputError(f"{owner}: {error}") from None


def annotations_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Each parameter's annotation; as text, if any of them names what was never imported."""
    signature = inspect.signature(function)
    with suppress(NameError, AttributeError):
        signature = inspect.signature(function, eval_str=True)
    return {name: parameter.annotation for name, parameter in signature.parameters.items()}


def require_finite(factory: Callable[..., Any], options: Mapping[str, Any]) -> None:
    """A solver's option may be infinite, but not a problem's."""
    for key in options.keys() & checked_kinds(factory):
        if options[key] in (math.inf, -math.inf):
            raise InputError(f"wrong {key}={options[key]}: expected a finite number")


def checked_kinds(function: Callable[..., Any]) -> dict[str, Any]:
    """The annotations that hold a `Literal` or a type from `stepbench.options`."""

    def is_checked(kind: Any) -> bool:
        marked = isinstance(kind, msgspec.Meta) or get_origin(kind) is Literal
        return marked or any(map(is_checked, get_args(kind)))

    return {name: kind for name, kind in annotations_of(function).items() if is_checked(kind)}


def require_arguments(name: str, function: Callable[..., Any], expected: tuple[str, ...]) -> None:
    try:
        inspect.signature(function).bind_partial(*expected)
    except TypeError:
        raise InputError(f"{name} must take the arguments ({', '.join(expected)})") from None
