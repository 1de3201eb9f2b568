"""Specs: `name[option=value,...]`, where a list of values makes a grid."""

import ast
import math
import re
from collections.abc import Mapping
from itertools import product
from typing import Any

from stepbench.core.errors import InputError

MOST_GRID_POINTS = 10_000

_TOKEN = re.compile(r"""(?<![\w.])(?:"[^"]*"|'[^']*')|.""", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}


def parse_spec(spec: str) -> tuple[str, list[dict[str, Any]]]:
    """The name, and the options of each point of the grid."""
    name, bracket, rest = spec.strip().partition("[")
    if bracket and not rest.endswith("]"):
        raise InputError(f"cannot read {spec!r}: it must end with ']'")
    axes: dict[str, list[Any]] = {}
    for entry in _split(rest[:-1], spec):
        key, equals, text = (part.strip() for part in entry.partition("="))
        if not equals or not text:
            raise InputError(f"cannot read {spec!r}: write {entry!r} as option=value")
        if key in axes:
            raise InputError(f"cannot read {spec!r}: {key!r} is given twice")
        texts = _split(text[1:-1], spec) if text[0] + text[-1] == "[]" else [text]
        if not texts:
            raise InputError(f"cannot read {spec!r}: the list for {key!r} is empty")
        axes[key] = [_value(text, spec) for text in texts]
    if (size := math.prod(map(len, axes.values()))) > MOST_GRID_POINTS:
        raise InputError(
            f"the grid of {name} has {size:,} points; the limit is {MOST_GRID_POINTS:,}"
        )
    return name.strip(), [dict(zip(axes, point, strict=True)) for point in product(*axes.values())]


def _split(text: str, spec: str) -> list[str]:
    """Split at the commas outside brackets and quotes."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "(")) - (token in ("]", ")"))
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    if depth:
        raise InputError(f"cannot read {spec!r}: its brackets do not match")
    return [part.strip() for part in parts if part.strip()]


def _value(text: str, spec: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if text[0] + text[-1] == "()":
        return tuple(_value(item, spec) for item in _split(text[1:-1], spec))
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def short_name(name: str) -> str:
    """Results name the user's code by its function, wherever that is kept."""
    return name.rpartition(":")[2]


def format_spec(name: str, options: Mapping[str, Any]) -> str:
    """The name under which results list these options, whatever their order."""
    entries = ",".join(f"{key}={format_value(options[key])}" for key in sorted(options))
    return f"{name}[{entries}]" if entries else name


def format_value(value: Any) -> str:
    """A value as a spec writes it. Data and functions get a short digest instead."""
    from stepbench.core.fingerprints import value_fingerprint

    value = value.item() if getattr(value, "shape", None) == () else value
    if isinstance(value, str):
        return value if re.fullmatch(r"[^\[\](),'\"]+", value) else repr(value)
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if value is None or isinstance(value, int):
        return str(value)
    if isinstance(value, tuple) and all(isinstance(item, int | float | str) for item in value):
        return f"({','.join(map(format_value, value))})"
    shape = "x".join(map(str, getattr(value, "shape", ())))
    kind = shape or getattr(value, "__name__", type(value).__name__)
    return f"{kind}#{value_fingerprint(value)[:6]}"
