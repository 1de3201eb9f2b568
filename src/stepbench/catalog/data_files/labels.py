"""Labels as people type them, and from a second file."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from stepbench.catalog.data_files.rules import MISSING, plain
from stepbench.catalog.data_files.table import find_name
from stepbench.core.errors import InputError
from stepbench.core.points import Array


def tidy_labels(texts: Sequence[str], samples: Sequence[str] | None) -> Array:
    """Numbers if all are; else words, where spellings that differ only in case are one class."""
    missing = MISSING - {"-"} if "+" in map(plain, set(texts)) else MISSING
    if gaps := [texts.index(text) for text in set(texts) if plain(text) in missing]:
        raise InputError(f"sample {(samples and samples[min(gaps)]) or min(gaps) + 1} has no label")
    with suppress(ValueError):
        numbers = np.array([float(text.replace(",", ".")) for text in texts])
        return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers
    keys = {text: plain(text).rstrip(".") for text, _ in reversed(Counter(texts).most_common())}
    commonest = {key: text.strip() for text, key in keys.items()}
    return np.array([commonest[keys[text]] for text in texts])


def labels_from_rows(
    rows: list[list[str]], column: str | None, samples: Sequence[str] | None, count: int
) -> tuple[list[str], str]:
    """Each sample's label, and how it was found. Rows that name no sample are passed over."""
    used = sorted({place for row in rows for place, cell in enumerate(row) if cell})
    rows = [[row[place] if place < len(row) else "" for place in used] for row in rows]
    if len(used) == 1:
        labels = [row[0] for row in rows]
        has_header = plain(labels[0]) not in map(plain, labels[1:])
        if len(labels) - has_header != count:
            held = f"{'a header and ' * has_header}{len(labels) - has_header:,} labels"
            raise InputError(f"it has {held}, but there are {count:,} samples")
        return labels[-count:], "in order"
    if samples is None:
        raise InputError("its labels are joined by name, but the data's samples have no names")
    key = _key_column(rows, samples)
    place = _label_column(rows, key, column, samples)
    found: dict[str, str] = {}
    for row in rows:
        if row[key] and plain(found.setdefault(_key(row[key]), row[place])) != plain(row[place]):
            raise InputError(f"it gives {row[key]!r} two different labels")
    if missing := [name for name in samples if _key(name) not in found]:
        raise InputError(f"it has no row for the sample {missing[0]!r} ({len(missing):,} in all)")
    return [found[_key(name)] for name in samples], "joined by name"


def _key(name: str) -> str:
    """A spreadsheet turns the name 007 into 7."""
    return plain(name).lstrip("0") or "0" if name.strip().isdigit() else plain(name)


def _key_column(rows: list[list[str]], samples: Sequence[str]) -> int:
    wanted = Counter(map(_key, samples))
    if (repeated := wanted.most_common(1)[0])[1] > 1:
        raise InputError(f"the data names two samples {repeated[0]!r}, so labels cannot be joined")
    matches = [len(wanted.keys() & set(map(_key, column))) for column in zip(*rows, strict=True)]
    if not any(matches):
        raise InputError(
            f"it names none of the samples, such as {samples[0]!r}; if samples are the data's "
            "columns, set samples=columns"
        )
    return int(np.argmax(matches))


def _label_column(
    rows: list[list[str]], key: int, column: str | None, samples: Sequence[str]
) -> int:
    wanted = set(map(_key, samples))
    first = next(index for index, row in enumerate(rows) if _key(row[key]) in wanted)
    header = max(rows[:first], key=lambda row: sum(map(bool, row)), default=[])
    if column:
        return find_name(column, dict(enumerate(header)), "column")
    others = [
        place
        for place in range(len(rows[0]))
        if place != key and any(row[place] for row in rows[first:])
    ]
    if len(others) != 1:
        choices = ", ".join(header[place] for place in others if header)
        raise InputError(f"it has several columns ({choices}); write labels=FILE:COLUMN")
    return others[0]
