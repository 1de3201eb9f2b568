"""Heavy ball, AdaGrad and Adam, which keep running sums of gradients and of their squares."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from stepbench.core.device import Device
from stepbench.core.points import Array
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import Loop, Rows
from stepbench.reference_solvers.sampling.compiled.penalty import nonconvex_derivative


class Moments(NamedTuple):
    """m <- keep_m m + g, s <- keep_s s + g^2, and x <- x - a_n m / (b_n sqrt(s) + epsilon)."""

    keep_m: float
    keep_s: float
    epsilon: float
    #: From an array of n to a_n and b_n.
    schedule: Callable[[Array], tuple[Array, Array]]
    #: If not, the divisor is 1.
    adaptive: bool = True


def compiled_moments(problem: Any, x: Array, rule: Moments) -> Points:
    backend, n = problem.backend, 1.0
    x, g, m, s = (backend.contiguous_copy(factor * x) for factor in (1, 0, 0, 0))
    state = rule.keep_m, rule.keep_s, rule.epsilon, problem.ridge, problem.nonconvex, x, g, m, s
    while True:
        visits = problem.visits()
        schedule = map(backend.asarray, rule.schedule(np.arange(n, n + len(visits))))
        problem.run_loop(_loop(rule.adaptive), visits, *schedule, *state)
        n += len(visits)
        yield x


@cache
def _loop(adaptive: bool) -> Loop:
    def loop(device: Device, rows: Rows) -> Callable[..., None]:
        lane, lanes, sync, real = device.lane, device.lanes, device.sync, device.real
        dot, add, ahead, first = rows.dot, rows.add, rows.look_ahead, rows.first
        derivative, penalty, half = rows.derivative, nonconvex_derivative(device), real(0.5)

        def body(
            values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
            parameter: float, active_runs: Array, streams: Array, a: Array, b: Array,
            keep_m: float, keep_s: float, epsilon: float, ridge: float, nonconvex: float,
            x: Array, g: Array, m: Array, s: Array,
        ) -> None:  # fmt: skip
            visits, p = streams[0], len(x)
            for n in range(len(visits)):
                v, a_n, b_n = visits[n], a[n], b[n]
                coming = ahead(values, columns, starts, first_rows, labels, visits, n, p)
                for j in range(lane(), p, lanes):
                    g[j] = real(ridge) * x[j] + penalty(x[j], real(nonconvex))
                sync()
                for i in range(first(first_rows, v), first(first_rows, v + 1)):
                    latest = derivative(dot(values, columns, starts, i, x), labels[i], parameter)
                    add(values, columns, starts, i, real(latest), g, coming)
                for j in range(lane(), p, lanes):
                    m[j] = real(keep_m) * m[j] + g[j]
                    if adaptive:
                        s[j] = real(keep_s) * s[j] + g[j] * g[j]
                        x[j] -= a_n * m[j] / (b_n * s[j] ** half + real(epsilon))
                    else:
                        x[j] -= a_n * m[j]
                sync()

        return body

    return loop
