"""The observed entries of an array, dense or listed, and their products with a model's factors.

Every loss is written against `Entries`, so that each serves matrices and tensors, dense and sparse.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse

from stepbench.core.backend import Backend
from stepbench.core.points import Array, DataMatrix, is_sparse
from stepbench.kernels.listed_products import Listing
from stepbench.problems.factorization.contractions import (
    Contractor,
    best_split,
    contract_rest,
    khatri_rao,
)

#: One for each mode, of size x rank.
Factors: TypeAlias = Sequence[Array]
#: From the entries' values and the model at them, which it may overwrite, to a number for each.
Entrywise: TypeAlias = Callable[[Array, Array], Array]

# A tile of the model stays in a CPU's cache. A GPU wants few launches.
_HOST_TILE, _DEVICE_TILE, _TILE_HEIGHT = 2**15, 2**26, 32


class Entries(ABC):
    """Some entries of an array."""

    @abstractmethod
    def cross(self, factors: Factors, mode: int) -> Array:
        """Row i adds up, over the entries at index i, their value times the other factors' rows."""

    @abstractmethod
    def unweighted_cross(self, factors: Factors, mode: int) -> Array:
        """`cross` with 1 for each value."""

    @abstractmethod
    def weighted_cross(self, factors: Factors, mode: int, weigh: Entrywise) -> Array:
        """`cross` with `weigh(value, model)` for each value. It must turn (0, 0) into 0."""

    def ratio_cross(self, factors: Factors, mode: int, floor: float) -> Array:
        """`cross` with value / (model + floor) for each value."""

        def ratio(values: Array, model: Array) -> Array:
            model += floor
            return values / model

        return self.weighted_cross(factors, mode, ratio)

    @abstractmethod
    def total(self, factors: Factors, term: Entrywise) -> float:
        """The sum of `term(value, model)`, which must turn (0, 0) into 0."""


def entries_of(data: DataMatrix, mask: DataMatrix | None, backend: Backend) -> Entries:
    """The stored entries of sparse data, which are its mask's; or the observed of dense data."""
    return ListedEntries(data, backend) if is_sparse(data) else DenseEntries(data, mask, backend)


class ListedEntries(Entries):
    """The stored entries of a sparse array, or the nonzeros of a dense one on the host."""

    def __init__(self, data: DataMatrix, backend: Backend) -> None:
        self._shape, self._backend = data.shape, backend
        self._coords, self._values = _listed(data, backend)
        self._listings: dict[int, Listing] = {}

    def _by(self, mode: int) -> Listing:
        if mode not in self._listings:
            listing = Listing(self._shape, self._coords, self._values, self._backend, mode)
            self._listings[mode] = listing
        return self._listings[mode]

    def cross(self, factors: Factors, mode: int) -> Array:
        return self._by(mode).cross(factors, self._by(mode).values)

    def unweighted_cross(self, factors: Factors, mode: int) -> Array:
        return self._by(mode).cross(factors, self._backend.xp.ones_like(self._by(mode).values))

    def weighted_cross(self, factors: Factors, mode: int, weigh: Entrywise) -> Array:
        return self._by(mode).cross(factors, weigh)

    def ratio_cross(self, factors: Factors, mode: int, floor: float) -> Array:
        return self._by(mode).ratio_cross(factors, floor)

    def total(self, factors: Factors, term: Entrywise) -> float:
        listing = self._by(0)
        return float(self._backend.xp.sum(term(listing.values, listing.model(factors))))


class DenseEntries(Entries):
    """The entries at which a mask is true, or all. The others must be zero."""

    def __init__(self, data: Array, mask: Array | None, backend: Backend) -> None:
        self._data, self._mask, self._xp = data, mask, backend.xp
        self._contractor, self._split = Contractor(data, backend.xp), best_split(data.shape)

    @cached_property
    def _ones(self) -> Array:
        xp, data = self._xp, self._data
        return xp.ones_like(data) if self._mask is None else xp.astype(self._mask, data.dtype)

    @cached_property
    def _mask_contractor(self) -> Contractor:
        return Contractor(self._ones, self._xp)

    def cross(self, factors: Factors, mode: int) -> Array:
        return self._contractor.cross(factors, mode)

    def unweighted_cross(self, factors: Factors, mode: int) -> Array:
        return self._mask_contractor.cross(factors, mode)

    def weighted_cross(self, factors: Factors, mode: int, weigh: Entrywise) -> Array:
        xp, split = self._xp, self._split
        left, right = self._halves(factors)
        rest = xp.zeros(left.shape if mode < split else right.shape, **_like(left))
        for rows, columns, values, model in self._tiles(left, right):
            if mode < split:
                rest[rows, :] += weigh(values, model) @ right[:, columns].T
            else:
                rest[:, columns] += left[rows, :].T @ weigh(values, model)
        if mode < split:
            return contract_rest(rest.T, factors[:split], mode, xp)
        return contract_rest(rest, factors[split:], mode - split, xp)

    def total(self, factors: Factors, term: Entrywise) -> float:
        tiles = self._tiles(*self._halves(factors))
        return float(sum(self._xp.sum(term(values, model)) for *_, values, model in tiles))

    def _halves(self, factors: Factors) -> tuple[Array, Array]:
        """Two matrices whose product is the model's unfolding."""
        xp, split = self._xp, self._split
        return khatri_rao(factors[:split], xp).T, khatri_rao(factors[split:], xp)

    def _tiles(self, left: Array, right: Array) -> Iterator[tuple[slice, slice, Array, Array]]:
        xp, shape = self._xp, (math.prod(self._data.shape[: self._split]), right.shape[1])
        data = xp.reshape(self._data, shape)
        ones = None if self._mask is None else xp.reshape(self._ones, shape)
        entries = _HOST_TILE if isinstance(data, np.ndarray) else _DEVICE_TILE
        width = min(shape[1], entries // min(_TILE_HEIGHT, shape[0]))
        for rows in _slices(shape[0], entries // width):
            for columns in _slices(shape[1], width):
                model = left[rows, :] @ right[:, columns]
                if ones is not None:
                    model *= ones[rows, columns]
                yield rows, columns, data[rows, columns], model


def _listed(data: DataMatrix, backend: Backend) -> tuple[Array, Array]:
    """The stored entries on the host: a row of indices for each mode, and their values."""
    if isinstance(data, np.ndarray):
        from stepbench.kernels.sparse_products import compress

        starts, others, values = compress(data.reshape(len(data), -1))
        first = np.repeat(np.arange(len(data), dtype=np.int32), np.diff(starts))
        rest = np.unravel_index(others, data.shape[1:]) if data.ndim > 2 else [others]
        return np.array([first, *rest], np.int32), values
    listed = scipy.sparse.coo_array(data if scipy.sparse.issparse(data) else backend.to_host(data))
    return np.array(listed.coords, np.int32), listed.data


def _like(array: Array) -> dict[str, Any]:
    return {"dtype": array.dtype, "device": array.device}


def _slices(length: int, step: int) -> list[slice]:
    return [slice(first, min(first + step, length)) for first in range(0, length, step)]
