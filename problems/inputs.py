"""Check the user's data, and make the copy that a problem keeps."""

import math
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import scipy.sparse

from stepbench.core.errors import InputError
from stepbench.core.points import Array, DataMatrix

#: 16 GB in float64. A run holds the data twice: the referee's copy and the solver's.
MOST_ENTRIES = 2 * 10**9
# Squares and products of entries must stay well inside the range of float64.
_MAGNITUDES = (1e-60, 1e60)


def check_size(what: str, *shape: int) -> None:
    """Refuse an array that is too large, before it is allocated."""
    entries, size = math.prod(map(int, shape)), " x ".join(f"{length:,}" for length in shape)
    if entries > MOST_ENTRIES:
        raise InputError(f"{what} would hold {size} entries; the limit is {MOST_ENTRIES:,}")
    if (needed := 2 * 8 * entries) > machine_memory():
        raise InputError(
            f"{what} would hold {size} entries, for which a run needs at least "
            f"{needed / 1e9:,.1f} GB of memory; this machine gives {machine_memory() / 1e9:,.1f} GB"
        )


@cache
def machine_memory() -> int:
    """In bytes, within the limit of the container, if there is one."""
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def as_matrix(data: Any, what: str = "data") -> DataMatrix:
    """A finite float64 copy of an array, DataFrame or sparse matrix. Sparse stays sparse (CSR)."""
    check_matrix(matrix := real_copy(data, what), what)
    check_finite(matrix, what, labelled=data)
    return matrix


def real_copy(data: Any, what: str) -> DataMatrix:
    """A float64 copy of any order: dense, CSR or COO. Duplicate coordinates add up, as in SciPy."""
    return _sparse_copy(data, what) if _is_sparse(data) else dense_copy(data, what)


def check_matrix(data: DataMatrix, what: str) -> None:
    if data.ndim != 2 or 0 in data.shape:
        raise InputError(
            f"{what} must be a matrix with a row per sample, not of shape {data.shape}"
        )


def stored_entries(data: DataMatrix) -> Array:
    """The entries that take memory, as a vector."""
    return data.data if scipy.sparse.issparse(data) else data.reshape(-1)


def _is_sparse(data: Any) -> bool:
    is_sparse_frame = hasattr(data, "columns") and hasattr(data, "sparse")
    return is_sparse_frame or scipy.sparse.issparse(data)


def _sparse_copy(data: Any, what: str) -> Array:
    if not scipy.sparse.issparse(data):
        if any(dtype.fill_value != 0 for dtype in data.dtypes):
            raise InputError(f"the sparse columns of {what} must have 0 as their fill value")
        data = data.sparse.to_coo()
    if data.dtype.kind == "c":
        raise InputError(f"{what} must be real, not complex")
    check_size(what, max(data.nnz, *data.shape))
    if data.ndim != 2:
        coords = tuple(axis.astype(np.int32) for axis in data.tocoo().coords)
        tensor = scipy.sparse.coo_array((data.tocoo().data.astype(np.float64), coords), data.shape)
        tensor.sum_duplicates()
        return tensor
    matrix = scipy.sparse.csr_array(data, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    return matrix


def dense_copy(data: Any, what: str) -> Array:
    """A read-only, row-major float64 copy."""
    check_size(what, *getattr(data, "shape", ()))
    if hasattr(data, "select_dtypes"):
        from pandas.api.types import infer_dtype

        for name, column in data.select_dtypes(exclude=["number", "bool"]).items():
            if infer_dtype(column) != "decimal":
                raise InputError(f"{what} must hold numbers, but column {name!r} does not")
        if not np.iscomplexobj(data):
            data = data.to_numpy(dtype=np.float64, na_value=np.nan)
    try:
        if np.iscomplexobj(data):
            raise TypeError("it is complex")
        array = np.ma.filled(np.ma.array(data, dtype=np.float64, order="C", copy=True), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a rectangular array of real numbers: {error}") from None
    array = np.asarray(array)
    array.flags.writeable = False
    return array


def check_finite(data: DataMatrix, what: str, labelled: Any = None, nan_advice: str = "") -> None:
    """Refuse NaN and infinity, naming the first; `labelled` may supply row and column names."""
    entries = stored_entries(data)
    largest = max(entries.max(initial=0), -entries.min(initial=0))
    if np.isfinite(largest):
        if largest and not _MAGNITUDES[0] <= largest <= _MAGNITUDES[1]:
            raise InputError(
                f"the largest entry of {what} is {largest:.1e}; "
                f"rescale it to between {_MAGNITUDES[0]:.0e} and {_MAGNITUDES[1]:.0e}"
            )
        return
    first = int(np.argmin(np.isfinite(entries)))
    found, advice = ("NaN", nan_advice) if np.isnan(entries[first]) else ("infinity", "")
    if np.ma.is_masked(labelled) and labelled.mask.flat[first]:  # which `dense_copy` made NaN
        found, advice = "a masked entry", "; only nmf and cp take missing entries, so fill it in"
    raise InputError(f"{what} holds {found} at {place_of(data, first, labelled)}{advice}")


def place_of(data: DataMatrix, stored: int, labelled: Any = None) -> str:
    """Where one of the `stored_entries` lies, in words."""
    if scipy.sparse.issparse(data):
        index = [int(axis[stored]) for axis in data.tocoo().coords]
    else:
        index = [int(position) for position in np.unravel_index(stored, data.shape)]
    place = f"row {index[0]}, column {index[1]}" if len(index) == 2 else f"index {tuple(index)}"
    place += " (counting from 0)"
    if hasattr(labelled, "iloc") and len(index) == 2:
        place += f", labelled {labelled.index[index[0]]} and {labelled.columns[index[1]]}"
    return place
