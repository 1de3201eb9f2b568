"""Sparse times thin dense on the CPU, with one row of the factor in SIMD registers.

numba does not keep a short row in registers by itself, so the rank is a compile-time constant
here and the row operation is written as an intrinsic.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from stepbench.jit import compile_for_cpu
from stepbench.points import Array

_CACHE_LINE = 64
# Wider factors go in panels: a row of this width still fits the registers.
_PANEL = 64


class CompressedRows:
    """A CSR view of a sparse matrix, or a CSR copy of a dense one."""

    def __init__(self, matrix: Array) -> None:
        self._shape = matrix.shape
        if isinstance(matrix, np.ndarray):
            starts, columns, values = _compress(matrix)
        else:
            starts, columns, values = matrix.indptr, matrix.indices, matrix.data
        # Unsigned indices spare numba its checks for negative ones.
        self._arrays = (_unsigned(starts), _unsigned(columns), values)

    def times(self, factor: Array) -> Array:
        return self._multiply(_gather_kernel, factor, self._shape[0])

    def transposed_times(self, factor: Array) -> Array:
        return self._multiply(_scatter_kernel, factor, self._shape[1])

    def _multiply(self, kernel: Callable[[int], Any], factor: Array, rows: int) -> Array:
        inner, width = factor.shape
        if rows * inner != self._shape[0] * self._shape[1]:  # the kernels check no bounds
            raise ValueError(f"a factor of shape {factor.shape} does not fit data of {self._shape}")
        if width > _PANEL:
            panels = [factor[:, first : first + _PANEL] for first in range(0, width, _PANEL)]
            return np.hstack([self._multiply(kernel, panel, rows) for panel in panels])
        dtype = self._arrays[2].dtype
        padded, product = _aligned_zeros(inner, width, dtype), _aligned_zeros(rows, width, dtype)
        padded[:, :width] = factor
        kernel(padded.shape[1])(*self._arrays, padded, product)
        return product[:, :width]


def _aligned_zeros(rows: int, width: int, dtype: Any) -> Array:
    """Zeros whose rows are padded to whole vectors, none of which straddles a cache line."""
    lanes = _CACHE_LINE // dtype.itemsize
    padded = -(-width // lanes) * lanes if width > lanes // 2 else lanes // 2
    memory = np.zeros(rows * padded + lanes, dtype)
    skip = -memory.ctypes.data // memory.itemsize % lanes
    return memory[skip : skip + rows * padded].reshape(rows, padded)


def _unsigned(indices: Array) -> Array:
    return indices.view(f"u{indices.itemsize}")


@compile_for_cpu
def _compress(matrix: Array) -> tuple[Array, Array, Array]:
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


@intrinsic(prefer_literal=True)
def _add_row(_: Any, width: Any, target: Any, i: Any, weight: Any, source: Any, j: Any) -> Any:
    """target[i] += weight * source[j], for row-major arrays with `width` columns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kinds = signature.args

        def piece(position: int, first: int, vector: Any) -> Any:
            data = context.make_array(kinds[position])(context, builder, values[position]).data
            index = context.cast(builder, values[position + 1], kinds[position + 1], types.intp)
            row = builder.gep(data, [builder.mul(index, index.type(kinds[0].literal_value))])
            return builder.bitcast(builder.gep(row, [index.type(first)]), vector.as_pointer())

        # LLVM would break one long vector up into scalars.
        real = kinds[1].dtype
        size = real.bitwidth // 8
        lanes = min(kinds[0].literal_value, _CACHE_LINE // size)
        scalar = context.cast(builder, values[3], kinds[3], real)
        for first in range(0, kinds[0].literal_value, lanes):
            vector = ir.VectorType(scalar.type, lanes)
            one_lane = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
            every_lane = ir.VectorType(ir.IntType(32), lanes)(None)
            weights = builder.shuffle_vector(one_lane, one_lane, every_lane)
            into, term = piece(1, first, vector), builder.load(piece(4, first, vector), align=size)
            scaled = builder.fmul(weights, term, flags=["contract"])
            total = builder.fadd(builder.load(into, align=size), scaled, flags=["contract"])
            builder.store(total, into, align=size)

    return types.void(width, target, i, weight, source, j), generate


@intrinsic(prefer_literal=True)
def _zeroed_registers(_: Any, width: Any, like: Any) -> Any:
    """A pointer to a zero row on the stack, which LLVM keeps in registers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        real = context.get_value_type(like.dtype)
        array = ir.ArrayType(real, signature.args[0].literal_value)
        row = cgutils.alloca_once(builder, array)
        size = context.get_constant(types.intp, like.dtype.bitwidth // 8 * array.count)
        cgutils.memset(builder, row, size, 0)
        return builder.bitcast(row, real.as_pointer())

    return types.CPointer(like.dtype)(width, like), generate


@cache
def _gather_kernel(width: int) -> Callable[..., None]:
    def gather(starts: Array, columns: Array, values: Array, factor: Array, out: Array) -> None:
        for i in range(len(starts) - 1):
            total = numba.carray(_zeroed_registers(width, out), width)
            for k in range(starts[i], starts[i + 1]):
                _add_row(width, total, 0, values[k], factor, columns[k])
            _add_row(width, out, i, 1.0, total, 0)

    return compile_for_cpu(gather)


@cache
def _scatter_kernel(width: int) -> Callable[..., None]:
    def scatter(starts: Array, columns: Array, values: Array, factor: Array, out: Array) -> None:
        for i in range(len(starts) - 1):
            row = numba.carray(_zeroed_registers(width, out), width)
            _add_row(width, row, 0, 1.0, factor, i)
            for k in range(starts[i], starts[i + 1]):
                _add_row(width, out, columns[k], values[k], row, 0)

    return compile_for_cpu(scatter)
