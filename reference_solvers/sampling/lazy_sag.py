"""SAG on sparse rows, at the cost of a row's nonzeros."""

from collections.abc import Callable

import numpy as np

from stepbench.backend import Device
from stepbench.points import Array
from stepbench.protocols.sampling import Rows

# Keeps the lag, which grows as 1 / scale, within the range of float32.
_LEAST_SCALE = 1e-20
# Unsigned, like the columns, which spares the compiler its checks for negative indices.
_ONE, _TWO = np.uint32(1), np.uint32(2)


def lazy_sag_loop(device: Device, rows: Rows) -> Callable[..., None]:
    """The point is held as scale * (x - lag * g), so that a step changes only those two numbers.

    When g changes, x changes with it to leave the point where it is. x[j] and g[j] are entries
    2 j and 2 j + 1 of a run's `pairs`, and so cost one cache miss.
    """
    lane, lanes, warp, warps = device.lane, device.lanes, device.warp, device.warps
    total, sync, hint, real = device.total, device.sync, device.prefetch, device.real
    ahead, first, slope = rows.look_ahead, rows.first, rows.slope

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
                    before, part, begin = slopes[i], real(0), max(starts[i], 0) + lane()
                    for k in range(begin, starts[i + 1], lanes):
                        at = _TWO * columns[k]
                        part += values[k] * (pairs[at] - behind * pairs[at + _ONE])
                    now = real(slope(scale * total(part), labels[i], parameter))
                    change = real(share) * (now - before)
                    for k in range(begin, starts[i + 1], lanes):
                        at, amount = _TWO * columns[k], change * values[k]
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
