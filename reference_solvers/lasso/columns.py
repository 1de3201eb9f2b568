"""The Newton step in some columns of the data, by the storage that makes it cheapest."""

from typing import Any, NamedTuple

import numpy as np

from stepbench.core.backend import Backend
from stepbench.core.points import Array, DataMatrix, is_sparse
from stepbench.reference_solvers.lasso.coordinates import Storage, coordinate_descent

# Up to so many dense columns, their Gram matrix costs less than the passes that it spares.
_MOST_FOR_GRAM = 256
_MOST_PASSES, _MOST_GRAM_PASSES = 100, 1000
# A cyclic order is slow where columns are correlated. A few random ones do as well as fresh ones.
_ORDERS = 4
# On the CPU, rows are taken in blocks of so many entries, which stay in cache.
_BLOCK = 2**16


class Model(NamedTuple):
    """g'd + (Ad)' diag(w) (Ad) / 2 + ridge |d|^2 / 2 + l1 |z + d|_1. Only w is on the backend."""

    z: Array
    g: Array
    w: Array
    l1: float
    ridge: float
    #: The norm of the subgradient at which it counts as solved.
    tolerance: float


class Columns:
    def __init__(self, data: DataMatrix, backend: Backend, rng: np.random.Generator) -> None:
        self._data, self._backend, self._rng = data, backend, rng
        #: A', with a line for each column of the data.
        self.transposed = data.T.tocsr() if is_sparse(data) else data.T

    def minimize(self, chosen: Array, model: Model) -> tuple[Array, Array]:
        """z + d on the host, and Ad, for A the chosen columns."""
        backend, xp, data = self._backend, self._backend.xp, self._data
        lines, size, u = backend.asarray(chosen), len(chosen), xp.zeros_like(model.w)
        if is_sparse(data):
            stored = self.transposed
            # Unsigned indices spare the compiler its checks for negative ones.
            rows = stored.indices.view(f"u{stored.indices.itemsize}")
            z = self._descend("sparse", (stored.data, rows, stored.indptr, lines), u, model)
            return z, u / model.w
        part = data if size == data.shape[1] else xp.take(data, lines, axis=1)
        in_order = (backend.asarray(np.arange(size)),) * 3
        if size > min(_MOST_FOR_GRAM, data.shape[0]):
            values = xp.reshape(backend.contiguous(part.T), (-1,))
            return self._descend("dense", (values, *in_order), u, model), u / model.w
        values, u = xp.reshape(self._gram(part, model.w), (-1,)), backend.asarray(np.zeros(size))
        z = self._descend("gram", (values, *in_order), u, model)
        return z, part @ backend.asarray(z - model.z)

    def _gram(self, part: Array, w: Array) -> Array:
        (rows, size), roots = part.shape, self._backend.xp.sqrt(w)
        height = _BLOCK // size if isinstance(part, np.ndarray) else rows
        blocks = (slice(first, min(first + height, rows)) for first in range(0, rows, height))
        scaled = (roots[block, None] * part[block, :] for block in blocks)
        gram: Any = sum(block.T @ block for block in scaled)
        return self._backend.contiguous(gram)

    def _descend(self, storage: Storage, lines: tuple[Any, ...], u: Array, model: Model) -> Array:
        backend, size = self._backend, len(model.z)
        orders = self._rng.permuted(np.tile(np.arange(size), (_ORDERS, 1)), axis=1)
        z, *rest = map(backend.asarray, (model.z, model.g, np.empty(size), orders))
        passes = _MOST_GRAM_PASSES if storage == "gram" else _MOST_PASSES
        numbers = passes, model.l1, model.ridge, model.tolerance**2
        backend.launch_sequential(
            coordinate_descent(storage), *lines, model.w, u, z, *rest, *numbers
        )
        return backend.to_host(z)
