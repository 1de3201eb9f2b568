"""SAG on sparse rows, at the cost of a row's nonzeros."""

from collections.abc import Callable

from stepbench.core.device import Device, index
from stepbench.core.points import Array
from stepbench.protocols.sampling import Rows

# Keeps the lag, which grows as 1 / scale, within the range of float32.
_LEAST_SCALE = 1e-20
_ONE, _TWO = index(1), index(2)


def lazy_sag_loop(device: Device, rows: Rows) -> Callable[..., None]:
    """The point is held as scale * (x - lag * g), so that a step changes only those two numbers.

    When g changes, x changes with it to leave the point where it is. x[j] and g[j] are entries
    2 j and 2 j + 1 of a run's `pairs`, and so cost one cache miss.
    """
    lane, lanes, warp, warps = device.lane, device.lanes, device.warp, device.warps
    total, sync, prefetch, real = device.total, device.sync, device.prefetch, device.real
    ahead, first, derivative = rows.look_ahead, rows.first, rows.derivative

    def lagging_dot(
        values: Array, columns: Array, starts: Array, i: int, pairs: Array, lag: float
    ) -> float:
        part = real(0)
        for k in range(starts[i] + lane(), starts[i + 1], lanes):
            at = _TWO * columns[index(k)]
            part += values[index(k)] * (pairs[at] - lag * pairs[at + _ONE])
        return part

    dot = device.scattered(lagging_dot)

    def body(
        values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
        parameter: float, active_runs: Array, streams: Array, ages: Array, shrinkage: Array,
        settings: Array, weight: float, ridge: float, all_derivatives: Array, all_pairs: Array,
    ) -> None:  # fmt: skip
        for place in range(warp(), len(active_runs), warps):
            run, stream = active_runs[place, 0], active_runs[place, 1] % len(streams)
            visits, pairs, derivatives = streams[stream], all_pairs[run], all_derivatives[run]
            rho, staleness, p = settings[run, 0], settings[run, 1], len(pairs) // 2
            scale, lag = 1.0, 0.0
            for n in range(len(visits)):
                v, behind = visits[n], real(lag)
                coming = ahead(values, columns, starts, first_rows, labels, visits, n, p)
                prefetch(derivatives, coming)
                for i in range(first(first_rows, v), first(first_rows, v + 1)):
                    before, part = derivatives[i], dot(values, columns, starts, i, pairs, behind)
                    latest = real(derivative(scale * total(part), labels[i], parameter))
                    change = real(weight) * (latest - before)
                    for k in range(starts[i] + lane(), starts[i + 1], lanes):
                        at, amount = _TWO * columns[index(k)], change * values[index(k)]
                        pairs[at] += amount * behind
                        pairs[at + _ONE] += amount
                    sync()
                    derivatives[i] = latest
                step_size = 1.0 / rho
                if staleness != 0:
                    step_size = 1.0 / (rho + staleness * ages[stream, n])
                scale *= 1.0 - step_size * ridge
                if scale > _LEAST_SCALE and n < len(visits) - 1:
                    lag += step_size / scale
                else:
                    kept, pulled = real(scale), real(scale * lag + step_size)
                    for j in range(lane(), p, lanes):
                        pairs[2 * j] = kept * pairs[2 * j] - pulled * pairs[2 * j + 1]
                    scale, lag = 1.0, 0.0
                sync()

    return body
