"""A small stand-in for a matrix or a tensor: its projection on a few directions in long modes."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from stepbench.core.points import Array, DataMatrix, is_sparse
from stepbench.reference_solvers.automatic.fused_hals import Cross
from stepbench.reference_solvers.second_order.dense import invert_lower

# A mode keeps so many directions for each component, and so many more.
_PER_COMPONENT, _SPARE = 1.5, 8
_FIBRES_PER_DIRECTION = 25
# The least cost of a product that is worth cutting, in entries; and the least factor to cut it by.
_LARGE, _SAVING = 400_000, 3


def directions_for(rank: int) -> int:
    return int(_PER_COMPONENT * rank + _SPARE)


def modes_to_compress(data: DataMatrix, rank: int, nonzeros: int) -> list[int]:
    """In order; none if it would not pay. A matrix's shorter side is the cheaper to compress."""
    width, shape = directions_for(rank), list(data.shape)
    by_size = sorted(range(data.ndim), key=shape.__getitem__)
    modes = by_size[:1] if data.ndim == 2 else [] if is_sparse(data) else by_size[::-1]
    modes = [mode for mode in modes if shape[mode] >= 2 * width]
    core = math.prod(width if mode in modes else size for mode, size in enumerate(shape))
    cost = core + width * sum(shape[mode] for mode in modes)
    # A stored entry of sparse data costs about as much as three of dense data.
    return modes if max(_SAVING * cost, _LARGE) <= min(3 * nonzeros, math.prod(shape)) else []


class Compressed:
    """The data as a core, times an orthonormal basis in each of those modes.

    References
    ----------
    Halko, Martinsson and Tropp, "Finding Structure with Randomness", SIAM Review 53(2), 2011.
    Cohen, Cabral Farias and Comon, "Fast Decomposition of Large Nonnegative Tensors", IEEE Signal
    Processing Letters 22(7), 2015.
    """

    def __init__(
        self,
        data: DataMatrix,
        cross: Cross,
        modes: list[int],
        rank: int,
        rng: Generator,
        cross_of: Callable[[Array], Cross],
    ) -> None:
        self._bases: dict[int, Array] = {}
        for mode in modes:
            basis = self._bases[mode] = _basis(data, mode, directions_for(rank), rng)
            if data.ndim == 2:
                product = cross([basis, basis], 1 - mode)
                data = np.ascontiguousarray(product if mode else product.T)
            else:
                data = _project(data, mode, basis)
        self._cross, self._projected = cross_of(data), list[Array]()

    def cross(self, factors: Sequence[Array], mode: int) -> Array:
        """For modes that are taken in turn: only the one before can have changed."""
        changed = [(mode - 1) % len(factors)] if self._projected else range(len(factors))
        self._projected = self._projected or list(factors)
        for other in changed:
            U, basis = factors[other], self._bases.get(other)
            self._projected[other] = U if basis is None else (U.T @ basis).T
        product = self._cross(self._projected, mode)
        return (product.T @ self._bases[mode].T).T if mode in self._bases else product


def _basis(data: DataMatrix, mode: int, width: int, rng: Generator) -> Array:
    """Orthonormal columns near the leading singular vectors of a sample of the mode's fibres."""
    others = data.shape[:mode] + data.shape[mode + 1 :]
    count = min(_FIBRES_PER_DIRECTION * width, math.prod(others))
    chosen = np.sort(rng.choice(math.prod(others), count, replace=False))
    if is_sparse(data):
        fibres = data[chosen] if mode else data[:, chosen].T
    else:
        fibres = np.moveaxis(data, mode, -1)[np.unravel_index(chosen, others)]
    mixed = rng.standard_normal((width, count), data.dtype) @ fibres
    return _orthonormal((fibres @ _orthonormal(mixed)).T @ fibres)


def _orthonormal(rows: Array) -> Array:
    """Columns with the rows' span, by Cholesky in float64. Those that it lacks come out short."""
    wide = rows.astype(float)
    wide /= np.sqrt(np.vecdot(wide, wide))[:, None] + np.finfo(float).tiny
    gram = np.nan_to_num(wide @ wide.T) + 1e-12 * np.eye(len(rows))
    return (invert_lower(np.linalg.cholesky(gram)) @ wide).astype(rows.dtype).T


def _project(tensor: Array, mode: int, basis: Array) -> Array:
    shape = (*tensor.shape[:mode], basis.shape[1], *tensor.shape[mode + 1 :])
    if mode == tensor.ndim - 1:
        return (tensor.reshape(-1, len(basis)) @ basis).reshape(shape)
    leading = math.prod(tensor.shape[:mode])
    return (basis.T @ tensor.reshape(leading, len(basis), -1)).reshape(shape)
