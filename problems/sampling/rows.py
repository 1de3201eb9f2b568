"""The row operations of compiled loops, for dense and for sparse data, on either device."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from stepbench.backend import Device, KernelFactory, index
from stepbench.points import Array
from stepbench.protocols.sampling import Loop, Rows

#: Makes the functions `slope` and `curvature` of `Rows`.
Loss: TypeAlias = Callable[[Device], tuple[Callable[..., float], Callable[..., float]]]

# Further into a long row, the processor's own prefetcher takes over.
_PREFETCHED_ENTRIES = 256
_ENTRIES_PER_LINE = 8
# Rows start to load this many steps before their visit.
_LOOK_AHEAD = 8


@cache
def bind_loop(loop: Loop, loss: Loss, sparse: bool, grouped: bool) -> KernelFactory:
    """The loop on one kind of data. Without `grouped`, each component is one row."""

    def factory(device: Device) -> Callable[..., None]:
        def first_of_group(first_rows: Array, component: int) -> Any:
            return first_rows[component]

        def own_row(first_rows: Array, component: int) -> Any:
            return component

        operations = (_sparse_rows if sparse else _dense_rows)(device)
        function = device.scattered if sparse else device.function
        dot, dot_and_square, add, prefetch = map(function, operations)
        first, hint = device.function(first_of_group if grouped else own_row), device.prefetch

        def look_ahead(
            values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
            visits: Array, step: int, length: int,
        ) -> Any:  # fmt: skip
            last = len(visits) - 1
            if sparse:  # where a row starts must itself be loaded first
                hint(starts, first(first_rows, visits[min(step + 2 * _LOOK_AHEAD, last)]))
            coming = first(first_rows, visits[min(step + _LOOK_AHEAD, last)])
            prefetch(values, columns, starts, coming, length)
            hint(labels, coming)
            return coming

        slope, curvature = map(device.function, loss(device))
        ahead = device.function(look_ahead)
        return loop(device, Rows(dot, dot_and_square, add, first, ahead, slope, curvature))

    return factory


def _dense_rows(device: Device) -> list[Callable[..., Any]]:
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

    def add(values: Array, columns: Array, starts: Array, i: int, scale: float, x: Array) -> None:
        begin = i * len(x)
        for j in range(lane(), len(x), lanes):
            x[j] += scale * values[index(begin + j)]
        sync()

    def prefetch(values: Array, columns: Array, starts: Array, i: int, length: int) -> None:
        for j in range(0, min(length + 7, _PREFETCHED_ENTRIES), _ENTRIES_PER_LINE):
            hint(values, i * length + j)

    return [dot, dot_and_square, add, prefetch]


def _sparse_rows(device: Device) -> list[Callable[..., Any]]:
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

    def add(values: Array, columns: Array, starts: Array, i: int, scale: float, x: Array) -> None:
        for k in range(starts[i] + lane(), starts[i + 1], lanes):
            x[columns[index(k)]] += scale * values[index(k)]
        sync()

    def prefetch(values: Array, columns: Array, starts: Array, i: int, length: int) -> None:
        stop = min(starts[i + 1] + 7, starts[i] + _PREFETCHED_ENTRIES)
        for k in range(starts[i], stop, _ENTRIES_PER_LINE):
            hint(values, k)
            hint(columns, k)

    return [dot, dot_and_square, add, prefetch]


def gradient_loop(device: Device, rows: Rows) -> Callable[..., None]:
    """Add one component's gradient at x, less the penalty's, to `gradient`."""
    dot, add, first, slope = rows.dot, rows.add, rows.first, rows.slope
    real = device.real

    def body(
        values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
        parameter: float, component: int, x: Array, gradient: Array,
    ) -> None:  # fmt: skip
        for i in range(first(first_rows, component), first(first_rows, component + 1)):
            derivative = slope(dot(values, columns, starts, i, x), labels[i], parameter)
            add(values, columns, starts, i, real(derivative), gradient)

    return body
