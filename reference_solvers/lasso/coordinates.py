"""Coordinate descent on a quadratic with an l1 penalty: one loop body, for the CPU and the GPU."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, TypeAlias

from stepbench.core.device import Device, KernelFactory, index
from stepbench.core.points import Array

#: Line j of `values` is column j of A, dense or sparse, or row j of A' diag(w) A.
Storage: TypeAlias = Literal["dense", "sparse", "gram"]


@cache
def coordinate_descent(storage: Storage) -> KernelFactory:
    """Lower g'd + (Ad)' diag(w) (Ad) / 2 + ridge |d|^2 / 2 + l1 |z + d|_1, and add d to z.

    Coordinate k has the line `lines[k]`. `u` keeps w * (Ad), or A' of that with a Gram matrix. Each
    of the `passes` takes the next of the `orders`. They end once the squared norm of the
    subgradient, as a pass meets it, is within `enough`.
    """

    def kernel(device: Device) -> Callable[..., None]:
        lane, sync, real = device.lane, device.sync, device.real
        operations = {"dense": _dense, "sparse": _sparse, "gram": _gram}[storage](device)
        wrap = device.scattered if storage == "sparse" else device.function
        dot, square, add = map(wrap, operations)

        def body(
            values: Array, rows: Array, starts: Array, lines: Array, w: Array, u: Array,
            z: Array, g: Array, curvatures: Array, orders: Array, passes: int,
            given_l1: float, given_ridge: float, enough: float,
        ) -> None:  # fmt: skip
            l1, ridge = real(given_l1), real(given_ridge)
            for k in range(len(z)):
                curvatures[k] = square(values, rows, starts, lines[k], w, u) + ridge
            for n in range(passes):
                left = real(0)
                for place in range(len(z)):
                    k = orders[n % len(orders), place]
                    h, old, pull = curvatures[k], z[k], g[k]
                    target = h * old - pull - dot(values, rows, starts, lines[k], u)
                    excess = target - max(min(target, l1), -l1)
                    best = excess / h if h > 0 else real(0)
                    if best != old:
                        left += (h * (best - old)) * (h * (best - old))
                        sync()
                        if lane() == 0:
                            z[k] = best
                            g[k] = pull + ridge * (best - old)
                        add(values, rows, starts, lines[k], best - old, w, u)
                        sync()
                if left <= enough:
                    break

        return body

    return kernel


def _dense(device: Device) -> list[Callable[..., Any]]:
    lane, lanes, total, real = device.lane, device.lanes, device.total, device.real

    def dot(values: Array, rows: Array, starts: Array, j: int, u: Array) -> float:
        part = real(0)
        for i in range(lane(), len(u), lanes):
            part += values[index(j * len(u) + i)] * u[i]
        return total(part)

    def square(values: Array, rows: Array, starts: Array, j: int, w: Array, u: Array) -> float:
        part = real(0)
        for i in range(lane(), len(u), lanes):
            part += values[index(j * len(u) + i)] * values[index(j * len(u) + i)] * w[i]
        return total(part)

    def add(
        values: Array, rows: Array, starts: Array, j: int, d: float, w: Array, u: Array
    ) -> None:
        for i in range(lane(), len(u), lanes):
            u[i] += d * values[index(j * len(u) + i)] * w[i]

    return [dot, square, add]


def _sparse(device: Device) -> list[Callable[..., Any]]:
    lane, lanes, total, real = device.lane, device.lanes, device.total, device.real

    def dot(values: Array, rows: Array, starts: Array, j: int, u: Array) -> float:
        part = real(0)
        for k in range(starts[j] + lane(), starts[j + 1], lanes):
            part += values[index(k)] * u[rows[index(k)]]
        return total(part)

    def square(values: Array, rows: Array, starts: Array, j: int, w: Array, u: Array) -> float:
        part = real(0)
        for k in range(starts[j] + lane(), starts[j + 1], lanes):
            part += values[index(k)] * values[index(k)] * w[rows[index(k)]]
        return total(part)

    def add(
        values: Array, rows: Array, starts: Array, j: int, d: float, w: Array, u: Array
    ) -> None:
        for k in range(starts[j] + lane(), starts[j + 1], lanes):
            u[rows[index(k)]] += d * values[index(k)] * w[rows[index(k)]]

    return [dot, square, add]


def _gram(device: Device) -> list[Callable[..., Any]]:
    lane, lanes = device.lane, device.lanes

    def dot(values: Array, rows: Array, starts: Array, j: int, u: Array) -> Any:
        return u[j]

    def square(values: Array, rows: Array, starts: Array, j: int, w: Array, u: Array) -> Any:
        return values[j * len(u) + j]

    def add(
        values: Array, rows: Array, starts: Array, j: int, d: float, w: Array, u: Array
    ) -> None:
        for i in range(lane(), len(u), lanes):
            u[i] += d * values[index(j * len(u) + i)]

    return [dot, square, add]
