"""The compiled steps of any rule on a linear model."""

from collections.abc import Callable
from functools import cache

from stepbench.core.device import Device, index
from stepbench.core.points import Array
from stepbench.protocols.sampling import Loop, Rows


@cache
def rule_loop(means: str, keeps_points: bool, bounded: bool) -> Loop:
    """A run's `settings` are rho, staleness, L and radius; row `fade_of` of `fades` is n^-decay."""
    table, running, newest = (means == kind for kind in ("table", "running", "newest"))

    def loop(device: Device, rows: Rows) -> Callable[..., None]:
        lane, lanes, warp, warps = device.lane, device.lanes, device.warp, device.warps
        total, sync, hint, real = device.total, device.sync, device.prefetch, device.real
        dot, add, ahead, first, slope = rows.dot, rows.add, rows.look_ahead, rows.first, rows.slope
        zero, one = real(0), real(1)

        def nonconvex_slope(value: float, nonconvex: float) -> float:
            grown = one + value * value
            return nonconvex * (value + value) / (grown * grown) if nonconvex != 0 else zero

        bend = device.function(nonconvex_slope)

        def body(
            values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
            parameter: float, lineup: Array, streams: Array, ages: Array, settings: Array,
            share: float, given_ridge: float, X: Array, G: Array, M: Array, all_slopes: Array,
            all_points: Array, fade_of: Array, given_nonconvex: float, fades: Array,
        ) -> None:  # fmt: skip
            ridge, nonconvex = real(given_ridge), real(given_nonconvex)
            for place in range(warp(), len(lineup), warps):
                run, stream = lineup[place, 0], lineup[place, 1] % len(streams)
                visits, x, g, m = streams[stream], X[run], G[run], M[run]
                slopes, points, p = all_slopes[run], all_points[run], len(x)
                rho, staleness, L = settings[run, 0], settings[run, 1], settings[run, 2]
                fresh_ridge = zero
                if table:  # cupyx.jit takes a constant condition only in a statement
                    fresh_ridge = ridge if L == 0 else zero
                for step in range(len(visits)):
                    v, weight, before = visits[step], real(share), zero
                    size = one / (L + rho)
                    if staleness != 0:
                        size = one / (L + rho + staleness * ages[stream, step])
                    if running:
                        weight = fades[fade_of[run], step]
                    if newest:
                        weight = one
                        size *= fades[fade_of[run], step]
                    coming = ahead(values, columns, starts, first_rows, labels, visits, step, p)
                    hint(slopes, coming)

                    # Bring the penalty and the point into the means.
                    if keeps_points:
                        soon = visits[min(step + 4, len(visits) - 1)]
                        for j in range(0, min(p + 7, 128), 8):  # its point's first cache lines
                            hint(points, soon * p + j)
                        for j in range(lane(), p, lanes):
                            old = points[index(v * p + j)]
                            change = bend(x[j], nonconvex) - bend(old, nonconvex)
                            g[j] += weight * (change + (ridge - fresh_ridge) * (x[j] - old))
                            m[j] += share * (x[j] - old)
                            points[index(v * p + j)] = x[j]
                    if running:
                        for j in range(lane(), p, lanes):
                            g[j] += weight * (ridge * x[j] + bend(x[j], nonconvex) - g[j])
                            m[j] += weight * (x[j] - m[j])
                    if newest:
                        for j in range(lane(), p, lanes):
                            g[j] = ridge * x[j] + bend(x[j], nonconvex)
                    sync()

                    for i in range(first(first_rows, v), first(first_rows, v + 1)):
                        if table:
                            before = slopes[i]
                        now = real(slope(dot(values, columns, starts, i, x), labels[i], parameter))
                        add(values, columns, starts, i, weight * (now - before), g, coming)
                        if table:
                            slopes[i] = now

                    if bounded:
                        squares, radius = zero, settings[run, 3] * fades[fade_of[run], step]
                        for j in range(lane(), p, lanes):
                            pull = g[j] + fresh_ridge * x[j] + L * (x[j] - m[j])
                            squares += pull * pull
                        length = size * real(total(squares) ** 0.5)
                        if length > radius:
                            size *= radius / length
                    if L == 0:
                        for j in range(lane(), p, lanes):
                            x[j] -= size * (g[j] + fresh_ridge * x[j])
                    else:
                        for j in range(lane(), p, lanes):
                            x[j] -= size * (g[j] + L * (x[j] - m[j]))
                    sync()

        return body

    return loop
