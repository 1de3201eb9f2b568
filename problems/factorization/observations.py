"""Which entries a factorization may see: those that are neither masked, missing nor held out."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from stepbench.core.errors import InputError
from stepbench.core.frames import is_frame
from stepbench.core.points import Array, DataMatrix
from stepbench.problems.inputs import real_copy, stored_entries

#: Sparse data with gaps and no sparse mask is made dense, up to so many entries.
MOST_DENSIFIED = 2 * 10**8


class HeldOut(NamedTuple):
    """The entries that only the referee knows. `coords` has a row of indices for each mode."""

    coords: Array
    values: Array


def observe(
    data: DataMatrix, mask: Any, nan_is_missing: bool, labelled: Any
) -> tuple[DataMatrix, DataMatrix | None]:
    """The data with zero where it is not observed, and its mask, or None if all of it is.

    The two are dense, or else sparse with the same stored entries.
    """
    mask = None if mask is None else _as_mask(mask, data.shape, labelled)
    if np.ma.is_masked(labelled):  # NumPy's mask is true where an entry is missing
        mask = ~labelled.mask & (True if mask is None else _dense(mask, "with gaps"))
    if mask is not None and np.count_nonzero(stored_entries(mask)) == math.prod(data.shape):
        mask = None
    if mask is None and not (nan_is_missing and np.isnan(stored_entries(data)).any()):
        return data, None
    if scipy.sparse.issparse(mask):
        coords, values = np.array((listed := mask.tocoo()).coords), _values_at(data, listed)
        known = ~(nan_is_missing & np.isnan(values))
        return _listed(coords[:, known], values[known], data.shape)
    data = _dense(data, "with gaps")
    known = (True if mask is None else mask) & ~(nan_is_missing & np.isnan(data))
    return np.where(known, data, 0.0), known


def check_observed(mask: DataMatrix, labelled: Any) -> None:
    """Refuse a row, a column or a slice of which nothing is known."""
    for mode, counts in enumerate(_counts(mask)):
        if not len(empty := np.flatnonzero(counts == 0)):
            continue
        place = f"index {empty[0]} of mode {mode} (counting from 0)"
        if mask.ndim == 2:
            place = f"{('row', 'column')[mode]} {empty[0]} (counting from 0)"
            place += f", labelled {labelled.axes[mode][empty[0]]}," if is_frame(labelled) else ""
        others = f", nor have {len(empty) - 1:,} more" if len(empty) > 1 else ""
        raise InputError(
            f"{place} has no observed entry{others}; drop it, since nothing determines its factor"
        )


def hold_out(
    data: DataMatrix, mask: DataMatrix | None, share: float, seed: int
) -> tuple[DataMatrix, DataMatrix, HeldOut]:
    """Hide a random share of the observed entries, but leave one in every slice."""
    if mask is None:
        data = _dense(data, "with a holdout")
        mask = np.ones(data.shape, bool)
    counts, is_listed = _counts(mask), scipy.sparse.issparse(mask)
    hidden = np.zeros(counts[0].sum(), bool)
    hidden[: round(share * len(hidden))] = True
    np.random.default_rng(seed).shuffle(hidden)
    places = np.flatnonzero(hidden)
    if is_listed:
        every, values = np.array((listed := data.tocoo()).coords, np.int32), listed.data
        coords = every[:, places]
    else:
        coords = np.array(np.unravel_index(np.flatnonzero(mask)[places], data.shape), np.int32)
    for mode, observed in enumerate(counts):
        emptied = np.bincount(coords[mode], minlength=len(observed)) == observed
        lost = np.flatnonzero(emptied[coords[mode]])
        kept = lost[np.unique(coords[mode, lost], return_index=True)[1]]
        hidden[places[kept]] = False
        places, coords = np.delete(places, kept), np.delete(coords, kept, axis=1)
    held_out = HeldOut(coords, values[places] if is_listed else data[tuple(coords)])
    if not held_out.values.any():
        raise InputError(f"holdout={share} hides no nonzero entry, so there is nothing to score")
    if is_listed:
        return *_listed(every[:, ~hidden], values[~hidden], data.shape), held_out
    mask = mask.copy()
    mask[tuple(coords)] = False
    return np.where(mask, data, 0.0), mask, held_out


def _as_mask(given: Any, shape: tuple[int, ...], labelled: Any) -> DataMatrix:
    # Converted first, True and True at one place would add up to 2.
    if scipy.sparse.issparse(given) and given.dtype == bool:
        (given := scipy.sparse.coo_array(given, copy=True)).sum_duplicates()
    mask = real_copy(given, "mask")
    if mask.shape != shape:
        raise InputError(f"mask has the shape {mask.shape}, but data has {shape}")
    if is_frame(given) and is_frame(labelled):
        for own, theirs in zip(given.axes, labelled.axes, strict=True):
            if set(own) == set(theirs) and not own.equals(theirs):
                raise InputError("mask has the labels of data in another order; reindex it")
    entries = stored_entries(mask)
    if len(wrong := entries[(entries != 0) & (entries != 1)]):
        raise InputError(f"mask must be true (1) where observed and else false (0), not {wrong[0]}")
    if scipy.sparse.issparse(mask):
        mask.eliminate_zeros()
    return mask.astype(bool)


def _values_at(data: DataMatrix, listed: Any) -> Array:
    """The data at the stored entries of a sorted sparse array."""
    if not scipy.sparse.issparse(data):
        return data[listed.coords]
    # Adding up duplicates sorts both lists into one, with no flat index that could overflow.
    data = data.tocoo()
    coords = tuple(np.hstack([data.coords, listed.coords]))
    values, wanted = (
        scipy.sparse.coo_array((np.hstack(parts), coords), data.shape)
        for parts in ([data.data, np.zeros(listed.nnz)], [np.zeros(data.nnz), listed.data])
    )
    values.sum_duplicates()
    wanted.sum_duplicates()
    return values.data[wanted.data > 0]


def _listed(coords: Array, values: Array, shape: tuple[int, ...]) -> tuple[DataMatrix, DataMatrix]:
    kind = scipy.sparse.csr_array if len(shape) == 2 else scipy.sparse.coo_array
    ones = np.ones(len(values), bool)
    return kind((values, tuple(coords)), shape), kind((ones, tuple(coords)), shape)


def _dense(data: DataMatrix, why: str) -> Array:
    if not scipy.sparse.issparse(data):
        return data
    if (size := math.prod(data.shape)) > MOST_DENSIFIED:
        raise InputError(
            f"sparse data {why} is made dense, since its zeros count as observed, and {size:,} "
            f"entries pass the limit of {MOST_DENSIFIED:,}; list the observed ones in a sparse mask"
        )
    return data.toarray()


def _counts(mask: DataMatrix) -> list[Array]:
    """For each mode, how many entries are observed at each of its indices."""
    modes = range(mask.ndim)
    if scipy.sparse.issparse(mask):
        coords = mask.tocoo().coords
        return [np.bincount(coords[mode], minlength=mask.shape[mode]) for mode in modes]
    return [mask.sum(tuple(other for other in modes if other != mode)) for mode in modes]
