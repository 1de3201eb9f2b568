"""Numbers that may not be data: a header, ids, totals or indices. Each leads to a message."""

import re
from collections.abc import Sequence
from copy import copy

import numpy as np
import scipy.sparse

from stepbench.core.points import Array, DataMatrix

_SUMMARY = re.compile(r"(grand |sub|row |column )?(totals?|sum|mean|average):?", re.IGNORECASE)


def is_whole(values: Array) -> bool:
    return bool(np.isfinite(values).all() and (values == np.rint(values)).all())


def _counts_up(values: Array) -> bool:
    """Whether numbers run in order for longer, or more evenly, than chance would have it."""
    steps = np.diff(values)
    if len(values) < 4 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    return len(values) >= 9 or bool(np.allclose(steps, steps[0]) and steps[0] > 0)


def is_an_axis(row: Array, below: Array) -> bool:
    """Whether a row is in order, as years and wavelengths are, or far from all rows below."""
    if len(row) < 2:
        return False
    is_large, direction = row.min() >= 100, np.sign(row[1] - row[0])
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    is_far = len(row) > 2 and ((row > 2 * high - low) | (row < 2 * low - high)).all()
    are_years = is_whole(row) and abs(row - 2000).max() <= 100 < abs(below - 2000).max()
    in_order = (direction * np.diff(np.vstack([row, below])) > 0).all(axis=1)
    is_alone = in_order[1:].mean() <= 0.5 and len(row) >= (4 if is_large else 6)
    is_odd = in_order[0] and (are_years or is_alone or (is_far and is_large))
    return bool(is_odd or _counts_up(row) or (is_far and len(below) >= 5))


def are_ids(values: Array, others: Array) -> bool:
    """Of distinct whole numbers: whether they count up, or no other column is of their kind."""
    size = np.median(abs(values))
    has_peer = any(
        is_whole(other)
        and len(np.unique(other)) > 0.7 * len(other)
        and size / 10 <= np.median(abs(other)) <= size * 10
        for other in others.T
    )
    is_long = len(values) >= (5 if values.min() >= 100 else 10)
    return _counts_up(values) or (is_long and not has_peer)


def summary_row(numbers: Array, names: Sequence[str]) -> int | None:
    """The row that sums up the others: the last one, or one whose name says so."""
    some = numbers[:, :: 1 + numbers.shape[1] // 100]
    total, count = some.sum(axis=0), len(some) - 1 or 1
    for place in [*range(len(names))[:500], *range(len(names))[500:][-500:]]:
        if _SUMMARY.fullmatch(names[place]):  # sums are often rounded
            rest = total - some[place]
            if any(np.allclose(some[place], rest / n, 0.01, 0) for n in (1, count)):
                return place
    rest = total - some[-1]  # two entries could agree by chance, as could small counts
    is_telling = count > 2 and np.count_nonzero(rest) > 2 and rest.max() > 9
    return count if is_telling and np.allclose(some[-1], rest, 1e-3, 0) else None


def dominant(data: DataMatrix, rescaled: bool) -> tuple[int, Sequence[int]] | None:
    """The axis and places of a row or column, or the last few, with 99.9% of the squared norm."""
    squares = _squares(data)
    if np.isnan(squares[1]).any():
        return None if scipy.sparse.issparse(data) else dominant(np.nan_to_num(data), rescaled)
    if rescaled:
        squares = _squares(data * np.where(squares[1] > 0, squares[1], 1) ** -0.5)[:1]
    for axis, sums in enumerate(squares):
        # Counts of genes end in up to five rows of what was not counted.
        ends = [range(len(sums))[-n:] for n in range(2, 6) if len(sums) >= 25]
        for places in [[int(sums.argmax())], *ends] if len(sums) > 1 else []:
            if sums[places].sum() > 0.999 * sums.sum():
                return axis, places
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
