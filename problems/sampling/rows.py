"""Bind a compiled loop to a loss and to the storage of the data, on either device."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from stepbench.core.device import Device, KernelFactory
from stepbench.core.points import Array
from stepbench.problems.sampling.row_storage import dense_rows, sparse_rows
from stepbench.protocols.sampling import Loop, Rows

#: Makes the functions `derivative` and `curvature` of `Rows`.
Loss: TypeAlias = Callable[[Device], tuple[Callable[..., float], Callable[..., float]]]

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

        operations = (sparse_rows if sparse else dense_rows)(device)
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

        derivative, curvature = map(device.function, loss(device))
        ahead = device.function(look_ahead)
        return loop(device, Rows(dot, dot_and_square, add, first, ahead, derivative, curvature))

    return factory


def gradient_loop(device: Device, rows: Rows) -> Callable[..., None]:
    """Add one component's gradient at x, less the penalty's, to `gradient`."""
    dot, add, first, derivative = rows.dot, rows.add, rows.first, rows.derivative
    real = device.real

    def body(
        values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
        parameter: float, component: int, x: Array, gradient: Array,
    ) -> None:  # fmt: skip
        for i in range(first(first_rows, component), first(first_rows, component + 1)):
            weight = derivative(dot(values, columns, starts, i, x), labels[i], parameter)
            add(values, columns, starts, i, real(weight), gradient, i)

    return body


def products_loop(device: Device, rows: Rows) -> Callable[..., None]:
    """Fill `products` with a_i' x, for the rows from `first_row` on."""
    dot = rows.dot

    def body(
        values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
        parameter: float, first_row: int, x: Array, products: Array,
    ) -> None:  # fmt: skip
        for i in range(len(products)):
            products[i] = dot(values, columns, starts, first_row + i, x)

    return body
