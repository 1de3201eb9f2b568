"""The loop of `tables` in general."""

from collections.abc import Callable
from functools import cache

from stepbench.core.device import Device, index
from stepbench.core.points import Array
from stepbench.protocols.sampling import Loop, Rows
from stepbench.reference_solvers.sampling.compiled.penalty import l1_prox, nonconvex_derivative


@cache
def table_loop(keeps_points: bool, bounded: bool) -> Loop:
    """x is a run's point, g its mean gradient and m its mean point.

    The tables are `derivatives`, of each row's loss, and `points`, of each component. SAG leaves
    the ridge out of g and applies it at x, so it needs points only for a nonconvex penalty.
    """

    def loop(device: Device, rows: Rows) -> Callable[..., None]:
        lane, lanes, warp, warps = device.lane, device.lanes, device.warp, device.warps
        total, sync, prefetch, real = device.total, device.sync, device.prefetch, device.real
        dot, add, ahead, first = rows.dot, rows.add, rows.look_ahead, rows.first
        derivative, penalty, shrink = rows.derivative, nonconvex_derivative(device), l1_prox(device)
        zero, one = real(0), real(1)

        def body(
            values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
            parameter: float, active_runs: Array, streams: Array, ages: Array, shrinkage: Array,
            settings: Array, weight: float, ridge: float, all_derivatives: Array,
            given_nonconvex: float, l1: float, X: Array, G: Array, M: Array, all_points: Array,
        ) -> None:  # fmt: skip
            for place in range(warp(), len(active_runs), warps):
                run, stream = active_runs[place, 0], active_runs[place, 1] % len(streams)
                visits, x, g, m = streams[stream], X[run], G[run], M[run]
                derivatives, points, p = all_derivatives[run], all_points[run], len(x)
                rho, staleness, L = settings[run, 0], settings[run, 1], settings[run, 2]
                ridge_at_x, nonconvex = real(ridge) if L == 0 else zero, real(given_nonconvex)
                ridge_in_g = real(ridge) - ridge_at_x
                for n in range(len(visits)):
                    v = visits[n]
                    coming = ahead(values, columns, starts, first_rows, labels, visits, n, p)
                    prefetch(derivatives, coming)

                    # Replace v's point, and with it the penalty's part of its gradient.
                    if keeps_points:
                        soon = visits[min(n + 4, len(visits) - 1)]
                        for j in range(0, min(p + 7, 128), 8):  # its point's first cache lines
                            prefetch(points, soon * p + j)
                        for j in range(lane(), p, lanes):
                            old = points[index(v * p + j)]
                            change = penalty(x[j], nonconvex) - penalty(old, nonconvex)
                            g[j] += real(weight) * (change + ridge_in_g * (x[j] - old))
                            m[j] += weight * (x[j] - old)
                            points[index(v * p + j)] = x[j]
                    sync()

                    # Replace the losses' part.
                    for i in range(first(first_rows, v), first(first_rows, v + 1)):
                        before, margin = derivatives[i], dot(values, columns, starts, i, x)
                        latest = real(derivative(margin, labels[i], parameter))
                        add(values, columns, starts, i, real(weight) * (latest - before), g, coming)
                        derivatives[i] = latest

                    step_size = one / (L + rho)
                    if staleness != 0:
                        step_size = one / (L + rho + staleness * ages[stream, n])
                    if bounded:
                        squares, radius = zero, settings[run, 3] * shrinkage[n]
                        for j in range(lane(), p, lanes):
                            entry = g[j] + L * (x[j] - m[j])
                            squares += entry * entry
                        length = step_size * real(total(squares) ** 0.5)
                        if length > radius:
                            step_size *= radius / length
                    if L == 0:
                        for j in range(lane(), p, lanes):
                            x[j] -= step_size * (g[j] + ridge_at_x * x[j])
                    else:
                        for j in range(lane(), p, lanes):
                            x[j] -= step_size * (g[j] + L * (x[j] - m[j]))
                    shrink(x, real(step_size * l1))
                    sync()

        return body

    return loop
