"""A digest of all that numba compiles into a kernel, wherever its files lie."""

import enum
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core import dispatcher, extending, types

# Known by their versions, so that their functions need only be named.
_LIBRARIES = {"numpy", "numba", "llvmlite", *sys.stdlib_module_names}
_PLAIN = (int, float, complex, str, bytes, slice, type(None), type(...), np.dtype, types.Type)


class UnknownSource(Exception):
    """The kernel uses a value whose meaning cannot be digested."""


def source_digest(body: FunctionType) -> str:
    """Covers the body, its helpers, and the constants that they close over or find as globals."""
    return hashlib.sha256(repr(_described(body, (), [])).encode()).hexdigest()


def _described(value: Any, names: tuple[str, ...], met: list[Any]) -> Any:
    """Nested plain values. `names` are the attributes that the code at hand may ask of a module."""

    def each(*parts: Any) -> list[Any]:
        return [_described(part, names, met) for part in parts]

    if isinstance(value, enum.Enum):
        return each(type(value), value.value)
    if isinstance(value, np.ndarray | np.generic):
        layout = value.dtype, value.shape, value.strides
        return layout, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, tuple | list):
        return getattr(value, "_fields", ()), each(*value)
    if isinstance(value, set | frozenset):
        return sorted(each(*value), key=repr)
    if isinstance(value, dict):
        return each(*value.items())
    if isinstance(value, CodeType):
        signature = value.co_argcount, value.co_kwonlyargcount, value.co_varnames, value.co_freevars
        return value.co_code, value.co_names, signature, each(*value.co_consts)
    if isinstance(value, dispatcher.Dispatcher):
        return each(value.py_func, value.targetoptions, value.locals)
    if isinstance(value, extending._Intrinsic):
        return each(value._defn)
    if isinstance(value, ModuleType):
        if _is_library(value.__name__):
            return value.__name__
        if (value, names) in met:
            return met.index((value, names))
        met.append((value, names))
        return each({name: vars(value)[name] for name in names if name in vars(value)})
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None)
    if _is_library(module) and hasattr(value, "__name__") and not hasattr(value, "_dispatcher"):
        return module, value.__name__
    if isinstance(value, type):
        members = [member.value for member in value] if issubclass(value, enum.Enum) else []
        return (
            value.__qualname__,
            _module(value.__module__),
            each(members, getattr(value, "_fields", ())),
        )
    if isinstance(value, FunctionType):
        return _function(value, met)
    raise UnknownSource(type(value))


def _function(function: FunctionType, met: list[Any]) -> Any:
    if function in met:
        return met.index(function)
    met.append(function)
    code, scope = function.__code__, function.__globals__
    names = tuple(dict.fromkeys(_names(code)))
    parts = (
        code,
        function.__defaults__,
        function.__kwdefaults__,
        vars(function),
        [cell.cell_contents for cell in function.__closure__ or ()],
        {name: scope[name] for name in names if name in scope},
    )
    return _module(function.__module__), _described(parts, names, met)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _module(name: str) -> Any:
    """Its text and numbers, for what it teaches numba by `overload`, which no function names."""
    scope = getattr(sys.modules.get(name), "__dict__", {})
    numbers = {key: value for key, value in scope.items() if isinstance(value, int | float)}
    return name, numbers, _text_digest(scope.get("__file__") or "")


@cache
def _text_digest(file: str) -> str:
    with suppress(OSError):  # a notebook has no file
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    return ""
