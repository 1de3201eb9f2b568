"""What tells a table's data from its title, header and totals."""

import re
import unicodedata
from collections.abc import Sequence
from copy import copy

import numpy as np
import scipy.sparse

from stepbench.core.points import Array, DataMatrix

MISSING = {"", "na", "n/a", "nan", "null", "<na>", "#n/a", "?", "-"}
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
#: Comments, and the lines with which GEO describes a series.
COMMENT = re.compile(r"#|[!^]\w")
_SUMMARY = re.compile(r"(grand |sub|row |column )?(totals?|sum|mean|average):?", re.IGNORECASE)


def plain(text: str) -> str:
    """The text without what people vary freely: case and spacing."""
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold()


def is_remark(row: Sequence[str], width: int) -> bool:
    """A title or a note: text in a few of a row's cells."""
    filled = [cell for cell in row if cell]
    if COMMENT.match(filled[0]) and (len(row) != width or filled[0][0] != "#"):
        return True
    is_short = len(filled) <= max(1, (width - 1) // 2)
    is_short |= len(row) < width - 1 and not any(map(NUMBER.fullmatch, filled))
    return is_short and width > 1 and not NUMBER.fullmatch(filled[0])


def is_header(top: list[str], first: Array, below: Array) -> bool | None:
    """Whether words stand above numbers; None if they are numbers, but unlike the rows below."""
    is_numeric = np.isfinite(below).sum(axis=0) > len(below) / 2
    words = np.isnan(first) & [plain(cell) not in MISSING for cell in top]
    if not len(below):
        return bool(np.isnan(first).all())
    if not is_numeric.any() or words[is_numeric].mean() >= 0.5:
        return True
    row, below = (part[..., is_numeric & np.isfinite(first)] for part in (first, below))
    is_range = len(row) > 2 and np.array_equal(row, np.arange(len(row)))  # as pandas heads columns
    is_rounder = len(row) > 2 and is_whole(row) and (below % 1 != 0).mean() > 0.95
    if (is_range and is_rounder) or (not top[0] and (is_range or not is_numeric[0])):
        return True
    doubted = words.any() or not top[0] or is_range or is_rounder or _is_an_axis(row, below)
    return None if doubted else False


def _is_an_axis(row: Array, below: Array) -> bool:
    """Whether a row is in order, as years and wavelengths are, or far from all rows below."""
    if len(row) < 2:
        return False
    is_large, direction = row.min() >= 100, np.sign(row[1] - row[0])
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    is_far = ((row > 2 * high - low) | (row < 2 * low - high)).all()
    if counts_up(row) or (is_far and len(row) > 2 and len(below) >= 5):
        return True
    are_years = is_whole(row) and abs(row - 2000).max() <= 100 < abs(below - 2000).max()
    in_order = (direction * np.diff(np.vstack([row, below])) > 0).all(axis=1)
    is_alone = in_order[1:].mean() <= 0.5 and len(row) >= (4 if is_large else 6)
    return bool(in_order[0] and (are_years or is_alone or (is_far and is_large and len(row) > 2)))


def is_whole(values: Array) -> bool:
    return bool(np.isfinite(values).all() and (values == np.rint(values)).all())


def counts_up(values: Array) -> bool:
    """Whether numbers run in order for longer, or more evenly, than chance would have it."""
    steps = np.diff(values)
    if len(values) < 4 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    return len(values) >= 9 or bool(np.allclose(steps, steps[0]) and steps[0] > 0)


def summary_row(numbers: Array, names: Sequence[str] | None) -> int | None:
    """The row that sums up the others: the last one, or one whose name says so."""
    joined = "\n".join(names or ()).lower()
    names = names if any(word in joined for word in ("total", "sum", "mean", "average")) else None
    named = [place for place, name in enumerate(names or ()) if _SUMMARY.fullmatch(name)]
    some = numbers[:, :: 1 + numbers.shape[1] // 100]
    for place in [*named, *([len(some) - 1] if len(some) > 3 else [])]:
        rest = some.sum(axis=0) - some[place]
        # Sums are often rounded. Two entries could agree by chance, as could small counts.
        if place in named:
            if any(np.allclose(some[place], rest / n, 0.01, 0) for n in (1, len(some) - 1 or 1)):
                return place
        elif np.count_nonzero(rest) > 2 and rest.max() > 9 and np.allclose(some[-1], rest, 1e-3, 0):
            return place
    return None


def dominant(data: DataMatrix, rescaled: bool) -> tuple[int, int] | None:
    """The axis and the place of a row or column with over 99.9% of the squared norm."""
    squares = _squares(data)
    if np.isnan(squares[1]).any():
        return None if scipy.sparse.issparse(data) else dominant(np.nan_to_num(data), rescaled)
    if rescaled:
        squares = _squares(data * np.where(squares[1] > 0, squares[1], 1) ** -0.5)[:1]
    for axis, sums in enumerate(squares):
        if len(sums) > 1 and sums.max() > 0.999 * sums.sum():
            return axis, int(sums.argmax())
    return None


def _squares(data: DataMatrix) -> list[Array]:
    if scipy.sparse.issparse(data):
        squared = copy(data)
        squared.data = np.square(data.data, dtype=float)
        return [part @ np.ones(part.shape[1]) for part in (squared, squared.T)]
    return [np.einsum(f"ij,ij->{axis}", data, data, dtype=float, casting="unsafe") for axis in "ij"]


def are_coordinates(numbers: Array, *, expected: bool) -> bool:
    """Whether rows are like indices and a value. Unless that is `expected`, chance is ruled out."""
    indices = numbers[:, :-1]
    if (
        not (3 <= numbers.shape[1] <= min(7, len(numbers)) and is_whole(indices))
        or indices.min() < 0
    ):
        return False
    are_distinct = len(np.unique(indices, axis=0)) == len(indices)
    if expected:
        return are_distinct or not is_whole(numbers[:, -1])
    pairs = len(indices) * (len(indices) - 1)
    counts = [np.unique(column, return_counts=True)[1] for column in indices.T]
    repeats_by_chance = pairs / 2 * np.prod([n @ (n - 1) / pairs for n in counts])
    return bool(are_distinct and repeats_by_chance > 5)
