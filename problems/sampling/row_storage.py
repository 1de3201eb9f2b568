"""The row operations of `Rows` for dense and for sparse data, and how each loads ahead."""

from collections.abc import Callable
from typing import Any

from stepbench.core.device import Device, index
from stepbench.core.points import Array

_ENTRIES_PER_LINE = 8
# Further into a long sparse row, the processor's own prefetcher takes over.
_PREFETCHED_ENTRIES = 256
# A dense row is loaded in pieces, between the arithmetic: a longer burst of hints would stall it.
_PIECE = 128


def dense_rows(device: Device) -> list[Callable[..., Any]]:
    lane, lanes, total, sync = device.lane, device.lanes, device.total, device.sync
    hint, real = device.prefetch, device.real

    def dot(values: Array, columns: Array, starts: Array, i: int, x: Array) -> float:
        begin = i * len(x)
        part = real(0)
        for j in range(lane(), len(x), lanes):
            part += values[index(begin + j)] * x[j]
        return total(part)

    def dot_and_square(values: Array, columns: Array, starts: Array, i: int, x: Array) -> Any:
        begin, part, square = i * len(x), real(0), real(0)
        for j in range(lane(), len(x), lanes):
            value = values[index(begin + j)]
            part += value * x[j]
            square += value * value
        return total(part), total(square)

    def add(
        values: Array, columns: Array, starts: Array, i: int, scale: float, x: Array, coming: int
    ) -> None:
        for low in range(0, len(x), _PIECE):
            width = min(_PIECE, len(x) - low)
            for j in range(0, width, _ENTRIES_PER_LINE):
                hint(values, coming * len(x) + low + j)
            for j in range(lane(), width, lanes):
                x[index(low + j)] += scale * values[index(i * len(x) + low + j)]
        sync()

    def prefetch(values: Array, columns: Array, starts: Array, i: int, length: int) -> None:
        hint(values, (i + 1) * length - 1)  # a row may end in one more line than `add` loads

    return [dot, dot_and_square, add, prefetch]


def sparse_rows(device: Device) -> list[Callable[..., Any]]:
    lane, lanes, total, sync = device.lane, device.lanes, device.total, device.sync
    hint, real = device.prefetch, device.real

    def dot(values: Array, columns: Array, starts: Array, i: int, x: Array) -> float:
        part = real(0)
        for k in range(starts[i] + lane(), starts[i + 1], lanes):
            part += values[index(k)] * x[columns[index(k)]]
        return total(part)

    def dot_and_square(values: Array, columns: Array, starts: Array, i: int, x: Array) -> Any:
        part, square = real(0), real(0)
        for k in range(starts[i] + lane(), starts[i + 1], lanes):
            value = values[index(k)]
            part += value * x[columns[index(k)]]
            square += value * value
        return total(part), total(square)

    def add(
        values: Array, columns: Array, starts: Array, i: int, scale: float, x: Array, coming: int
    ) -> None:
        for k in range(starts[i] + lane(), starts[i + 1], lanes):
            x[columns[index(k)]] += scale * values[index(k)]
        sync()

    def prefetch(values: Array, columns: Array, starts: Array, i: int, length: int) -> None:
        stop = min(starts[i + 1] + 7, starts[i] + _PREFETCHED_ENTRIES)
        for k in range(starts[i], stop, _ENTRIES_PER_LINE):
            hint(values, k)
            hint(columns, k)

    return [dot, dot_and_square, add, prefetch]
