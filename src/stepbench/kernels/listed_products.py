"""A low-rank model at listed entries of a tensor, and their products with its factors."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from stepbench.core.backend import Backend, compiled_on_host
from stepbench.core.device import Device, KernelFactory
from stepbench.core.points import Array
from stepbench.kernels.padding import CACHE_LINE, aligned_zeros
from stepbench.kernels.threads import over_rows

# A row of so many entries still fits the registers. Wider factors go in several strips.
_WIDEST = 64
# Factors of more bytes than a core's own cache holds are asked for so many entries ahead.
_CACHED, _AHEAD = 2**20, 16


class Listing:
    """Entries of a tensor, from host arrays, sorted by their index in one mode.

    `coords` has a row of indices for each mode. The kernels read all factors from one stack, so
    an index is kept as a row of that, and the sorted mode's comes first.
    """

    def __init__(
        self, shape: tuple[int, ...], coords: Array, values: Array, backend: Backend, mode: int = 0
    ) -> None:
        self._shape, self._backend, self._mode = shape, backend, mode
        self._offsets = [sum(shape[:axis]) for axis in range(len(shape))]
        # Narrow indices are less to stream, and unsigned ones spare numba its checks of the sign.
        offsets = np.array(self._offsets, np.uint16 if sum(shape) < 2**16 else np.uint32)
        parts = compiled_on_host(_sort)(coords, values, offsets, mode, shape[mode])
        if backend.name != "numpy" or values.dtype != backend.dtype:
            parts = map(backend.asarray, parts)
        self._starts, self._index, self.values = parts

    def model(self, factors: Sequence[Array]) -> Array:
        """The sum of the outer products of the factors' columns, at each entry."""
        return self._model(*self._stacked(factors))

    def cross(self, factors: Sequence[Array], weights: Array | Callable[..., Array]) -> Array:
        """Row i adds up, over the entries at i, their weight times the other factors' rows.

        The weights may be a function of the entries' values and of the model at them.
        """
        stack, width = self._stacked(factors, with_own=callable(weights))
        if callable(weights):
            weights = weights(self.values, self._model(stack, width))
        out = self._zeros(self._shape[self._mode], stack.shape[1])
        is_far = isinstance(stack, np.ndarray) and stack.nbytes > _CACHED
        lines = width * stack.itemsize // CACHE_LINE if is_far else 0
        kernel = cross_kernel(width, len(self._shape), lines)

        def stretch(first: int, end: int) -> None:
            starts, part = self._starts[first : end + 1], out[first:end, :]
            self._backend.launch(kernel, part.size, starts, self._index, weights, stack, part)

        if isinstance(stack, np.ndarray):
            over_rows(stretch, self._starts, stack.strides[0] * (len(factors) - 1))
        else:
            stretch(0, out.shape[0])
        return out[:, : factors[0].shape[1]]

    def ratio_cross(self, factors: Sequence[Array], floor: float) -> Array:
        """`cross` with the weights value / (model + floor); on the CPU in one pass."""
        if not isinstance(self.values, np.ndarray) or factors[0].shape[1] > _WIDEST:
            return self.cross(factors, lambda values, model: values / (model + floor))
        stack, width = self._stacked(factors)
        out, offset = self._zeros(self._shape[self._mode], width), self._offsets[self._mode]
        kernel, least = _ratio_kernel(width, len(factors)), stack.dtype.type(floor)

        def stretch(first: int, end: int) -> None:
            starts, part = self._starts[first : end + 1], out[first:end]
            kernel(starts, self._index, self.values, stack, offset + first, least, part)

        over_rows(stretch, self._starts, stack.strides[0] * len(factors))
        return out[:, : factors[0].shape[1]]

    def _model(self, stack: Array, width: int) -> Array:
        out = self._backend.xp.empty_like(self.values)
        kernel = model_kernel(width, len(self._shape))
        self._backend.launch(kernel, out.size, self._index, stack, out)
        return out

    def _stacked(self, factors: Sequence[Array], with_own: bool = True) -> tuple[Array, int]:
        """The factors below each other, in whole strips; and the width of those."""
        rank, shapes = factors[0].shape[1], [factor.shape for factor in factors]
        if shapes != [(size, rank) for size in self._shape]:  # the kernels check no bounds
            raise ValueError(f"factors of shapes {shapes} do not fit data of {self._shape}")
        width = 1
        if isinstance(self.values, np.ndarray):
            lanes, strips = CACHE_LINE // self.values.itemsize, -(-rank // _WIDEST)
            width = -(-rank // (strips * lanes)) * lanes
        stack = self._zeros(sum(self._shape), -(-rank // width) * width)
        for mode, (first, factor) in enumerate(zip(self._offsets, factors, strict=True)):
            if with_own or mode != self._mode:
                stack[first : first + factor.shape[0], :rank] = factor
        return stack, width

    def _zeros(self, rows: int, width: int) -> Array:
        like, xp = self.values, self._backend.xp
        if isinstance(like, np.ndarray):
            return aligned_zeros(rows, width, like.dtype)
        return xp.zeros((rows, width), dtype=like.dtype, device=like.device)


def _sort(
    coords: Array, values: Array, offsets: Array, mode: int, size: int
) -> tuple[Array, Array, Array]:
    """A counting sort. The entries at index i come to lie from `starts[i]` to `starts[i + 1]`."""
    order, entries = coords.shape
    starts = np.zeros(size + 1, np.int64)
    for e in range(entries):
        starts[coords[mode, e] + 1] += 1
    starts = np.cumsum(starts)
    free, axes = starts.copy(), np.roll(np.arange(order), -mode)
    index, moved = np.empty((entries, order), offsets.dtype), np.empty_like(values)
    for e in range(entries):
        place = free[coords[mode, e]]
        free[coords[mode, e]] += 1
        moved[place] = values[e]
        for column in range(order):
            index[place, column] = coords[axes[column], e] + offsets[axes[column]]
    return starts, index, moved


@cache
def model_kernel(width: int, order: int) -> KernelFactory:
    """out[e] <- the sum over the columns of the product of the rows `index[e]` of the stack."""

    def factory(device: Device) -> Callable[..., None]:
        from stepbench.kernels.strips import row_operations

        thread, real = device.thread, device.real
        span, load, _, total = row_operations(device)

        def model(chunk: int, index: Array, stack: Array, out: Array) -> None:
            for e in range(max(thread() * chunk, 0), min((thread() + 1) * chunk, len(out))):
                value = real(0)
                for first in range(0, stack.shape[1], span(width)):
                    term = load(stack, index[e, 0], first, width)
                    for other in range(1, order):
                        term *= load(stack, index[e, other], first, width)
                    value += total(term)
                out[e] = value

        return model

    return factory


@cache
def cross_kernel(width: int, order: int, lines: int = 0) -> KernelFactory:
    """out[i] += weights[e] times the product of the rows `index[e, 1:]`, for the entries at i.

    It prefetches the strips of coming entries, if told how many cache `lines` one has.
    """
    per_line = width // max(lines, 1)

    def factory(device: Device) -> Callable[..., None]:
        from stepbench.kernels.strips import row_operations

        thread, prefetch = device.thread, device.prefetch
        span, load, store, _ = row_operations(device)

        def cross(
            chunk: int, starts: Array, index: Array, weights: Array, stack: Array, out: Array
        ) -> None:
            item, columns = thread() * chunk, out.shape[1]
            while item < (thread() + 1) * chunk and item < len(out) * columns:
                i, first = item // columns, item % columns
                row = load(out, i, first, width)
                for e in range(max(starts[i], 0), starts[i + 1]):
                    for line in range(lines):
                        coming = max(min(e + _AHEAD, len(index) - 1), 0)
                        for other in range(1, order):
                            row_at = index[coming, other] * columns
                            prefetch(stack, row_at + first + line * per_line)
                    term = load(stack, index[e, 1], first, width) * weights[e]
                    for other in range(2, order):
                        term *= load(stack, index[e, other], first, width)
                    row += term
                store(out, i, first, row)
                item += span(width)

        return cross

    return factory


@cache
def _ratio_kernel(width: int, order: int) -> Callable[..., None]:
    from stepbench.core.jit import CPU, compile_for_cpu
    from stepbench.kernels.strips import row_operations

    _, load, store, total = row_operations(CPU)

    def ratio_cross(
        starts: Array,
        index: Array,
        values: Array,
        stack: Array,
        first: int,
        floor: float,
        out: Array,
    ) -> None:
        for i in range(len(out)):
            own, row = load(stack, first + i, 0, width), load(out, i, 0, width)
            for e in range(max(starts[i], 0), starts[i + 1]):
                term = load(stack, index[e, 1], 0, width)
                for other in range(2, order):
                    term *= load(stack, index[e, other], 0, width)
                row += term * (values[e] / (total(term * own) + floor))
            store(out, i, 0, row)

    return compile_for_cpu(ratio_cross)
