"""Signs that a row or a column of a table is something other than data."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from stepbench.core.points import Array

MISSING = {"", "na", "n/a", "nan", "null", "<na>", "#n/a", "?", "-"}
_IDENTIFIER = re.compile(
    r"|#|index|name|n[or]\.?|unnamed: 0(\.\d)?|(.*[ _.-])?id"
    r"|(sample|patient|subject|gene|row|record)[ _.]?(id|name|no\.?|number)?"
)
_SUMMARY = re.compile(r"(grand |sub|row |column )?(totals?|sum|mean|average):?")
# An amount with a unit or with grouped digits is a number written wrongly, not a name.
_AMOUNT = re.compile(r"['(]?[-+\N{MINUS SIGN}]?[$€£]? ?\d[\d.,' \N{NO-BREAK SPACE}]*[ %$€£)]*")


def plain(text: str) -> str:
    """The text without what people vary freely: case and spacing."""
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold()


def is_identifier(header: str, numbers: Array) -> bool:
    """Headed like an id, and with no fraction in it."""
    return (
        bool(_IDENTIFIER.fullmatch(plain(header)))
        and not (np.nan_to_num(numbers, posinf=0, neginf=0) % 1).any()
    )


def are_names(texts: Sequence[str]) -> bool:
    """Mostly words, and nearly all different."""
    words = [text for text in texts if plain(text) not in MISSING and not _AMOUNT.fullmatch(text)]
    return len(words) > len(texts) / 2 and len(set(words)) > 0.9 * len(words)


def counts_up(values: Array) -> bool:
    """Whether numbers run like row numbers, years or wavelengths, and hardly like measurements."""
    steps = np.diff(values)
    if len(values) < 4 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    return len(values) >= 9 or bool(np.allclose(steps, steps[0]) and steps[0] > 0)


def stands_apart(first: Array, others: Array) -> bool:
    """Whether each number of a first row lies far outside the range of its column."""
    if len(first) < 3 or len(others) < 5:
        return False
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    return bool(((first > 2 * high - low) | (first < 2 * low - high)).all())


def summary_row(numbers: Array, names: Sequence[str] | None) -> int | None:
    """The row that sums up the others: the last one, or one whose name says so."""
    named = [place for place, name in enumerate(names or ()) if _SUMMARY.fullmatch(plain(name))]
    for place in [*named, *([len(numbers) - 1] if len(numbers) > 3 else [])]:
        rest = numbers.sum(axis=0) - numbers[place]
        for count in (1, max(1, len(numbers) - 1)) if place in named else (1,):
            # Sums are often rounded. Two entries could agree by chance, as could small counts.
            telling = place in named or (np.count_nonzero(rest) > 2 and rest.max() > 9)
            if telling and np.allclose(
                numbers[place], rest / count, rtol=0.01 if place in named else 1e-3, atol=0
            ):
                return place
    return None
