"""Labels as people type them, and from a second file."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse

from stepbench.catalog.data_files.cells import MISSING, find_name, plain
from stepbench.catalog.data_files.formats import read_file
from stepbench.catalog.data_files.layout import Layout, Use
from stepbench.catalog.data_files.paths import reading
from stepbench.catalog.data_files.table import Table
from stepbench.core.errors import InputError
from stepbench.core.points import Array
from stepbench.problems.inputs import check_size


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


def as_vector(array: Any) -> Array:
    """MATLAB holds a vector as a matrix, even a sparse one, and a word in a cell as an array."""
    if scipy.sparse.issparse(array):
        check_size("the labels or covariates", *array.shape)
        array = array.toarray()
    flat = np.ravel(array) if sum(size > 1 for size in array.shape) <= 1 else array
    if flat.dtype != object:
        return flat
    return tidy_labels([" ".join(map(str, np.ravel(cell))) for cell in flat], None)


def read_labels(
    name: str, column: str | None, layout: Layout, samples: Sequence[str] | None, count: int
) -> tuple[Array, str]:
    """Each sample's label from a second file, and how it was found."""
    with reading(name) as file:
        # Its header is read as a row, and known by naming no sample.
        layout = Layout(header=False, decimal="point", encoding=layout.encoding)
        if not isinstance(table := read_file(file, layout, set(), Use()), Table):
            if not column and len(table.arrays) != 1:
                raise InputError(f"write {name}:NAME, with one of {', '.join(table.arrays)}")
            return as_vector(table[column or min(table.arrays)]), "in order"
        columns = [[table.titles[1][p], *table.texts(1, p)] for p in table.kept[1]]
        columns += [["", *index]] if (index := table.names(0)) else []
        rows = [row for row in zip(*columns, strict=True) if any(row)]
        if len(columns) > 1:
            return tidy_labels(_joined(rows, column, samples), samples), "joined by name"
        labels = [row[0] for row in rows]
        has_header = plain(labels[0]) not in map(plain, labels[1:])
        if len(labels) - has_header != count:
            held = f"{'a header and ' * has_header}{len(labels) - has_header:,} labels"
            raise InputError(f"it has {held}, but there are {count:,} samples")
        return tidy_labels(labels[-count:], samples), "in order"


def _joined(
    rows: Sequence[Sequence[str]], column: str | None, samples: Sequence[str] | None
) -> list[str]:
    """Rows that name no sample are passed over."""
    if samples is None:
        raise InputError("its labels are joined by name, but the data's samples have no names")
    wanted = Counter(map(_key, samples))
    if (repeated := wanted.most_common(1)[0])[1] > 1:
        raise InputError(f"the data names two samples {repeated[0]!r}, so labels cannot be joined")
    matches = [len(wanted.keys() & set(map(_key, cells))) for cells in zip(*rows, strict=True)]
    if not matches[key := int(np.argmax(matches))]:
        raise InputError(
            f"it names none of the samples, such as {samples[0]!r}; if samples are the data's "
            "columns, set samples=columns"
        )
    first = next(index for index, row in enumerate(rows) if _key(row[key]) in wanted)
    header = max(rows[:first], key=lambda row: sum(map(bool, row)), default=[])
    others = [p for p in range(len(matches)) if p != key and any(row[p] for row in rows[first:])]
    if not column and len(others) != 1:
        choices = ", ".join(header[place] for place in others if header)
        raise InputError(f"it has several columns ({choices}); write labels=FILE:COLUMN")
    place = find_name(column, dict(enumerate(header)), "column") if column else others[0]
    found: dict[str, str] = {}
    for row in rows:
        if row[key] and plain(found.setdefault(_key(row[key]), row[place])) != plain(row[place]):
            raise InputError(f"it gives {row[key]!r} two different labels")
    if missing := [name for name in samples if _key(name) not in found]:
        raise InputError(f"it has no row for the sample {missing[0]!r} ({len(missing):,} in all)")
    return [found[_key(name)] for name in samples]


def _key(name: str) -> str:
    """A spreadsheet turns the name 007 into 7."""
    return plain(name).lstrip("0") or "0" if name.strip().isdigit() else plain(name)
