"""Sparse times thin dense on the CPU, with one row of the factor in SIMD registers."""

from collections.abc import Callable
from functools import cache

import numpy as np

from stepbench.core.jit import compile_for_cpu
from stepbench.core.points import Array, DataMatrix
from stepbench.kernels.padding import CACHE_LINE, aligned_empty, aligned_zeros
from stepbench.kernels.strips import load_strip, store_strip
from stepbench.kernels.threads import PASS, over_items, over_rows

# Wider factors go in panels: a row of this width still fits the registers.
_PANEL = 64
_TILE = 32


class CompressedRows:
    """A CSR view of a sparse matrix, or a CSR copy of a dense one."""

    def __init__(self, matrix: DataMatrix, column_major: bool = False) -> None:
        self._shape, self._column_major = matrix.shape, column_major
        if isinstance(matrix, np.ndarray):
            starts, columns, values = compress(matrix)
        else:
            starts, columns, values = matrix.indptr, matrix.indices, matrix.data
        # Unsigned indices spare numba its checks for negative ones.
        self._arrays, self._dtype = (_unsigned(starts), _unsigned(columns), values), values.dtype

    def times(self, factor: Array) -> Array:
        return self._multiply(self._gather, factor, self._shape[0])

    def transposed_times(self, factor: Array) -> Array:
        return self._multiply(self._scatter, factor, self._shape[1])

    def _multiply(self, kernel: Callable[[Array, int], Array], factor: Array, rows: int) -> Array:
        inner, width = factor.shape
        if rows * inner != self._shape[0] * self._shape[1]:  # the kernels check no bounds
            raise ValueError(f"a factor of shape {factor.shape} does not fit data of {self._shape}")
        if width > _PANEL:
            panels = [factor[:, first : first + _PANEL] for first in range(0, width, _PANEL)]
            return np.hstack([self._multiply(kernel, panel, rows) for panel in panels])
        lanes = CACHE_LINE // self._dtype.itemsize
        return kernel(factor, -(-width // lanes) * lanes if width > lanes // 2 else lanes // 2)

    def _gather(self, factor: Array, whole: int) -> Array:
        (starts, *entries), kernel = self._arrays, _gather_kernel(whole)
        padded, rows, width = self._padded(factor, whole), self._shape[0], factor.shape[1]
        out = aligned_empty(rows, whole, self._dtype)
        turned = np.empty((width, rows), self._dtype) if self._column_major else None

        def stretch(first: int, end: int) -> None:
            out[first:end] = 0
            kernel(starts[first : end + 1], *entries, padded, out[first:end])
            if turned is not None:
                _turn(out, turned, first, end)

        over_rows(stretch, starts, padded.strides[0])
        return out[:, :width] if turned is None else turned.T

    def _scatter(self, factor: Array, whole: int) -> Array:
        (starts, *entries), kernel = self._arrays, _scatter_kernel(whole)
        rows, width, weight = self._shape[1], factor.shape[1], whole * self._dtype.itemsize

        def stretch(first: int, end: int) -> Array:
            """Any row can add to any other, so each thread has a sum of its own."""
            out = aligned_zeros(rows, whole, self._dtype)
            kernel(starts[first : end + 1], *entries, self._padded(factor[first:end], whole), out)
            return out

        out, *others = over_rows(stretch, starts, weight, PASS * rows * weight)
        turned = np.empty((width, rows), self._dtype) if self._column_major else None

        def add_up(first: int, end: int) -> None:
            for other in others:
                out[first:end] += other[first:end]
            if turned is not None:
                _turn(out, turned, first, end)

        over_items(add_up, rows, PASS * weight * (1 + len(others)))
        return out[:, :width] if turned is None else turned.T

    def _padded(self, factor: Array, whole: int) -> Array:
        padded = aligned_zeros(len(factor), whole, self._dtype)
        padded[:, : factor.shape[1]] = factor
        return padded


@compile_for_cpu
def _turn(rows: Array, turned: Array, first: int, end: int) -> None:
    """turned[j, i] <- rows[i, j], by tiles that stay in the cache, which NumPy's copy does not."""
    for top in range(first, end, _TILE):
        tile = rows[top : min(top + _TILE, end)]
        for j in range(len(turned)):
            target = turned[j, top:]
            for i in range(len(tile)):
                target[i] = tile[i, j]


def _unsigned(indices: Array) -> Array:
    return indices.view(f"u{indices.itemsize}")


@compile_for_cpu
def compress(matrix: DataMatrix) -> tuple[Array, Array, Array]:
    """The three arrays of a dense matrix as CSR."""
    rows, width = matrix.shape
    nonzeros = 0
    for i in range(rows):
        for j in range(width):
            nonzeros += matrix[i, j] != 0
    starts = np.zeros(rows + 1, np.int64)
    columns = np.empty(nonzeros + 1, np.int32)
    values = np.empty(nonzeros + 1, matrix.dtype)
    filled = np.uint64(0)
    for i in range(rows):
        for j in range(width):  # written always and kept if nonzero: no branch to mispredict
            columns[filled] = j
            values[filled] = matrix[i, j]
            filled += np.uint64(matrix[i, j] != 0)
        starts[i + 1] = filled
    return starts, columns[:nonzeros], values[:nonzeros]


@cache
def _gather_kernel(width: int) -> Callable[..., None]:
    def gather(starts: Array, columns: Array, values: Array, factor: Array, out: Array) -> None:
        for i in range(len(starts) - 1):
            total = load_strip(out, i, 0, width)
            for k in range(starts[i], starts[i + 1]):
                total += load_strip(factor, columns[k], 0, width) * values[k]
            store_strip(out, i, 0, total)

    return compile_for_cpu(gather)


@cache
def _scatter_kernel(width: int) -> Callable[..., None]:
    def scatter(starts: Array, columns: Array, values: Array, factor: Array, out: Array) -> None:
        for i in range(len(starts) - 1):
            row = load_strip(factor, i, 0, width)
            for k in range(starts[i], starts[i + 1]):
                j = columns[k]
                store_strip(out, j, 0, load_strip(out, j, 0, width) + row * values[k])

    return compile_for_cpu(scatter)
