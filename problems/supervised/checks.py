"""Check what `smf` is given besides its data and labels."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from stepbench.core.errors import InputError, unknown_name
from stepbench.core.frames import is_frame
from stepbench.core.points import Array, DataMatrix
from stepbench.problems.inputs import as_matrix, check_size, stored_entries
from stepbench.protocols.blocks import Bounds

_BLOCK_NAMES = ("W", "H", "beta", "Gamma")
_MOST_COVARIATES = 10_000


def check_rank(data: DataMatrix, rank: int) -> None:
    rows, columns = data.shape
    if rank > min(rows, columns):
        raise InputError(
            f"rank={rank} exceeds the smaller side of the {rows} x {columns} training data"
        )
    check_size("a factor", max(rows, columns), rank)
    if not stored_entries(data).any():
        raise InputError("the training data is all zero, so there is nothing to factor")


def auxiliary_columns(covariates: Array | None, samples: int, intercept: bool) -> Array:
    """A column of ones if there is an intercept, then the covariates."""
    ones = np.ones((samples, int(intercept)))
    if covariates is None:
        return ones
    is_column = getattr(covariates, "ndim", None) == 1 or (
        isinstance(covariates, list | tuple) and all(map(np.isscalar, covariates))
    )
    columns = np.asanyarray(covariates)[:, None] if is_column else covariates
    matrix = as_matrix(columns, "covariates")
    if matrix.shape[0] != samples:
        raise InputError(f"covariates has {matrix.shape[0]:,} rows, but data has {samples:,}")
    if matrix.shape[1] > _MOST_COVARIATES:
        raise InputError(
            f"there are {matrix.shape[1]:,} covariates; the limit is {_MOST_COVARIATES:,}"
        )
    check_size("covariates", *matrix.shape)
    return np.hstack([ones, matrix.toarray() if scipy.sparse.issparse(matrix) else matrix])


def block_bounds(
    nonnegative: bool | str | tuple[str, ...], given: Mapping[str, Bounds]
) -> tuple[Bounds, ...]:
    """Each block's box. `nonnegative=True` means W and H."""
    if isinstance(nonnegative, bool):
        nonnegative = ("W", "H") if nonnegative else ()
    signed = [nonnegative] if isinstance(nonnegative, str) else nonnegative
    for name in (*signed, *given):
        if name not in _BLOCK_NAMES:
            raise unknown_name("block", name, _BLOCK_NAMES)
    boxes = []
    for name in _BLOCK_NAMES:
        least, most = given.get(name, (None, None))
        lower = max(-math.inf if least is None else least, 0.0 if name in signed else -math.inf)
        upper = math.inf if most is None else most
        if not lower < upper:
            raise InputError(f"the lower bound of {name}, {lower}, is not below {upper}")
        boxes.append((None if lower == -math.inf else lower, None if upper == math.inf else upper))
    return tuple(boxes)


def block_norms(given: Mapping[str, float], boxes: Sequence[Bounds]) -> tuple[float | None, ...]:
    """The radius of each block's ball, or None."""
    for name in given:
        if name not in _BLOCK_NAMES:
            raise unknown_name("block", name, _BLOCK_NAMES)
        lower, upper = boxes[_BLOCK_NAMES.index(name)]
        if not (lower or 0) <= 0 <= (upper or 0):
            raise InputError(f"max_norm of {name} needs bounds that allow 0, not {lower, upper}")
    finite = {name: radius for name, radius in given.items() if radius < math.inf}
    return tuple(map(finite.get, _BLOCK_NAMES))


def stratified_folds(labels: Array, classes: Array, folds: int, seed: int) -> Array:
    """Each sample's fold. The result does not depend on what the classes are called."""
    _, first, sizes = np.unique(labels, return_index=True, return_counts=True)
    if folds > sizes.min():
        name = classes.tolist()[sizes.argmin()]
        raise InputError(f"folds={folds}, but class {name!r} has only {sizes.min()} samples")
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(first[labels[shuffled]], kind="stable")]
    return np.argsort(by_class) % folds


def column_names(table: Any) -> tuple[str, ...] | None:
    """A DataFrame's, or the name of a Series."""
    if is_frame(table):
        return tuple(map(str, table.columns))
    return None if getattr(table, "name", None) is None else (str(table.name),)


def by_name(table: Any, names: Sequence[str] | None, what: str) -> Any:
    """Those columns of a DataFrame, in that order. Anything without names is taken as it is."""
    if not (names and is_frame(table)):
        return table
    wanted, given = ([str(name).strip() for name in row] for row in (names, table.columns))
    if wanted == given:
        return table
    places, counts = {name: place for place, name in enumerate(given)}, Counter(given)
    if missing := [name for name in wanted if name not in places]:
        shown = ", ".join(map(repr, missing[:5])) + ", ..." * (len(missing) > 5)
        raise InputError(f"{what} lacks {len(missing):,} of the training's columns: {shown}")
    counts.update(wanted)
    if repeated := [name for name in wanted if counts[name] > 2]:
        raise InputError(f"several columns of {what} or of the training are named {repeated[0]!r}")
    return table.iloc[:, [places[name] for name in wanted]]
