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
    total, sync, hint, real = device.total, device.sync, device.prefetch, device.real
    ahead, first, slope = rows.look_ahead, rows.first, rows.slope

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
        parameter: float, lineup: Array, streams: Array, ages: Array, settings: Array,
        share: float, ridge: float, all_pairs: Array, all_slopes: Array,
    ) -> None:  # fmt: skip
        for place in range(warp(), len(lineup), warps):
            run, stream = lineup[place, 0], lineup[place, 1] % len(streams)
            visits, pairs, slopes = streams[stream], all_pairs[run], all_slopes[run]
            rho, staleness, p = settings[run, 0], settings[run, 1], len(pairs) // 2
            scale, lag = 1.0, 0.0
            for step in range(len(visits)):
                v, behind = visits[step], real(lag)
                hint(slopes, ahead(values, columns, starts, first_rows, labels, visits, step, p))
                for i in range(first(first_rows, v), first(first_rows, v + 1)):
                    before, part = slopes[i], dot(values, columns, starts, i, pairs, behind)
                    now = real(slope(scale * total(part), labels[i], parameter))
                    change = real(share) * (now - before)
                    for k in range(starts[i] + lane(), starts[i + 1], lanes):
                        at, amount = _TWO * columns[index(k)], change * values[index(k)]
                        pairs[at] += amount * behind
                        pairs[at + _ONE] += amount
                    sync()
                    slopes[i] = now
                size = 1.0 / rho
                if staleness != 0:
                    size = 1.0 / (rho + staleness * ages[stream, step])
                scale *= 1.0 - size * ridge
                if scale > _LEAST_SCALE and step < len(visits) - 1:
                    lag += size / scale
                else:
                    kept, pulled = real(scale), real(scale * lag + size)
                    for j in range(lane(), p, lanes):
                        pairs[2 * j] = kept * pairs[2 * j] - pulled * pairs[2 * j + 1]
                    scale, lag = 1.0, 0.0
                sync()

    return body
