"""Names and numbers within a sentence."""

import math
import re
from collections.abc import Iterable, Mapping

_MOST_LISTED = 10
_LONGEST_MESSAGE = 300


def natural_order(names: Iterable[str]) -> list[str]:
    """Distinct names, sorted with `rank=5` before `rank=20`."""

    def key(name: str) -> tuple[list[str | float], str]:
        parts = re.split(r"(\d+\.?\d*(?:e[-+]?\d+)?)", name)
        return [float(part) if at % 2 else part for at, part in enumerate(parts)], name

    distinct = set(names)
    return sorted(distinct, key=key) if len(distinct) > 1 else list(distinct)


def in_order(names: Iterable[str], places: Mapping[str, int]) -> list[str]:
    """Those that have a place first. The rest stay as they come."""
    return sorted(names, key=lambda name: places.get(name, math.inf))


def listing(items: Iterable[object], joint: str = ", ") -> str:
    """Distinct items in order, cut short if there are many."""
    names = natural_order(map(str, items))
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return joint.join(names[:_MOST_LISTED]) + more


def cut(message: str) -> str:
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def wrapped(text: str, width: int) -> list[str]:
    """Lines that end at a space or at a spec's punctuation, if they can."""
    lines = [""]
    part = rf"\[?[^ ,\[]{{1,{width}}}"
    for word in re.findall(rf"{part}(?![^ ,\[])[ ,]?|{part}=|{part}|.", text):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return [line.rstrip() for line in lines]
