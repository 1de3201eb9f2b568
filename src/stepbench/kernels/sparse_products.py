"""Sparse times thin dense on the CPU, with one row of the factor in SIMD registers."""

import operator
from collections.abc import Callable
from functools import cache, reduce

import numpy as np

from stepbench.core.jit import compile_for_cpu
from stepbench.core.points import Array, DataMatrix
from stepbench.kernels.padding import CACHE_LINE, aligned_zeros
from stepbench.kernels.strips import load_strip, store_strip
from stepbench.kernels.threads import over_rows

# Wider factors go in panels: a row of this width still fits the registers.
_PANEL = 64


class CompressedRows:
    """A CSR view of a sparse matrix, or a CSR copy of a dense one."""

    def __init__(self, matrix: DataMatrix) -> None:
        self._shape = matrix.shape
        if isinstance(matrix, np.ndarray):
            starts, columns, values = compress(matrix)
        else:
            starts, columns, values = matrix.indptr, matrix.indices, matrix.data
        # Unsigned indices spare numba its checks for negative ones.
        self._arrays = (_unsigned(starts), _unsigned(columns), values)

    def times(self, factor: Array) -> Array:
        return self._multiply(self._gather, factor, self._shape[0])

    def transposed_times(self, factor: Array) -> Array:
        return self._multiply(self._scatter, factor, self._shape[1])

    def _multiply(self, kernel: Callable[[Array], Array], factor: Array, rows: int) -> Array:
        inner, width = factor.shape
        if rows * inner != self._shape[0] * self._shape[1]:  # the kernels check no bounds
            raise ValueError(f"a factor of shape {factor.shape} does not fit data of {self._shape}")
        if width > _PANEL:
            panels = [factor[:, first : first + _PANEL] for first in range(0, width, _PANEL)]
            return np.hstack([self._multiply(kernel, panel, rows) for panel in panels])
        dtype = self._arrays[2].dtype
        lanes = CACHE_LINE // dtype.itemsize
        whole = -(-width // lanes) * lanes if width > lanes // 2 else lanes // 2
        padded = aligned_zeros(inner, whole, dtype)
        padded[:, :width] = factor
        return kernel(padded)[:, :width]

    def _gather(self, factor: Array) -> Array:
        (starts, *entries), kernel = self._arrays, _gather_kernel(factor.shape[1])
        out = aligned_zeros(self._shape[0], factor.shape[1], factor.dtype)

        def stretch(first: int, end: int) -> None:
            kernel(starts[first : end + 1], *entries, factor, out[first:end])

        over_rows(stretch, starts, factor.strides[0])
        return out

    def _scatter(self, factor: Array) -> Array:
        (starts, *entries), kernel = self._arrays, _scatter_kernel(factor.shape[1])

        def stretch(first: int, end: int) -> Array:
            """Any row can add to any other, so each thread has a sum of its own."""
            out = aligned_zeros(self._shape[1], factor.shape[1], factor.dtype)
            kernel(starts[first : end + 1], *entries, factor[first:end], out)
            return out

        return reduce(operator.iadd, over_rows(stretch, starts, factor.strides[0]))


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
