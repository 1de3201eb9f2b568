"""The nonnegative double SVD start (Boutsidis and Gallopoulos, Pattern Recognition 41, 2008)."""

import math

import numpy as np
import scipy.sparse

from stepbench.core.errors import InputError
from stepbench.core.points import Array, DataMatrix, is_sparse


def nndsvd(data: DataMatrix, rank: int) -> list[Array]:
    """A size x rank factor for each mode. Each term of the SVD gives way to its larger half.

    A tensor is unfolded along its longest mode. Each right vector is then a nonnegative tensor, and
    gives way to the product of its marginals.
    """
    shape = data.shape
    mode = 0 if len(shape) == 2 else int(np.argmax(shape))
    matrix, places = _unfolded(data, mode)
    if rank > min(matrix.shape):
        raise InputError(
            f"start=nndsvd gives this data at most {min(matrix.shape)} components, not rank={rank}"
        )
    left, values, right = _leading_terms(matrix, rank)
    positive, negative = (
        math.prod(np.linalg.norm(np.maximum(sign * side, 0), axis=0) for side in (left, right))
        for sign in (1, -1)
    )
    signs = np.where(positive >= negative, 1, -1)
    left, right = np.maximum(signs * left, 0), np.maximum(signs * right, 0)
    others = [size for other, size in enumerate(shape) if other != mode]
    factors = [
        np.stack([np.bincount(place, column, size) for column in right.T], axis=1)
        for place, size in zip(places, others, strict=True)
    ]
    factors.insert(mode, left)
    norms = (values * np.maximum(positive, negative)) ** (1 / len(shape))
    return [unit_columns(factor) * norms for factor in factors]


def unit_columns(factor: Array) -> Array:
    """A column of zeros stays so."""
    norms = np.linalg.norm(factor, axis=0)
    return factor / np.where(norms > 0, norms, 1)


def _unfolded(data: DataMatrix, mode: int) -> tuple[DataMatrix, Array]:
    """The matrix, and each column's index in each other mode. A sparse tensor has no empty one."""
    if data.ndim == 2:
        return data, np.arange(data.shape[1])[None, :]
    if not is_sparse(data):
        moved = np.moveaxis(data, mode, 0)
        return moved.reshape(len(moved), -1), np.indices(moved.shape[1:]).reshape(data.ndim - 1, -1)
    rest = np.array([at for other, at in enumerate(data.coords) if other != mode])
    places, columns = np.unique(rest, axis=1, return_inverse=True)
    entries = data.data, (data.coords[mode], columns.ravel())
    return scipy.sparse.csr_array(entries, (data.shape[mode], places.shape[1])), places


def _leading_terms(matrix: DataMatrix, rank: int) -> tuple[Array, Array, Array]:
    """U, s and V, largest first, and the same every time."""
    from scipy.sparse.linalg import svds

    # ARPACK works on the squares, and some of its thresholds are absolute.
    unit = float(abs(matrix).max())
    if min(matrix.shape) > 5 * rank:
        first = np.random.default_rng(0).random(min(matrix.shape))
        left, values, right = svds(matrix / unit, rank, v0=first)
    else:
        dense = matrix.toarray() if is_sparse(matrix) else matrix
        left, values, right = np.linalg.svd(dense / unit, full_matrices=False)
    order = np.argsort(-values, kind="stable")[:rank]
    return left[:, order], unit * values[order], right[order].T
