from collections.abc import Callable, Sequence
from functools import cache

from numpy.random import Generator

from stepbench.backend import Device
from stepbench.errors import Unsupported
from stepbench.points import Array
from stepbench.protocols.batches import Batchable
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import LinearSum, Loop, Rows


def miso_mu(problem: LinearSum, x: Array, rng: Generator) -> Points:
    """The fast solver for ridge-regularized linear models: MISO with lower-bound surrogates.

    It keeps one number s_i per row, with x = -sum(s_i a_i) / (M ridge) from a zero start. A visit
    moves s_i toward the loss's slope at a_i'x, by the share 1 / (1 + h |a_i|^2 / (M ridge)), where
    h bounds the loss's curvature between the two slopes. So the dual objective never falls, and
    well-fitted rows take long steps. Any other start fades out by the same shares.
    """
    if not hasattr(problem, "run_loop") or not problem.ridge or problem.nonconvex:
        raise Unsupported("needs a linear model whose only penalty is a positive ridge")
    return Batchable(_together, problem, x, entries=2 * problem.row_count + 3 * x.size)


def _together(problem: LinearSum, x: Array, settings: Sequence[None]) -> Points:
    backend, xp, runs = problem.backend, problem.backend.xp, x.shape[0]
    norms, warm = problem.squared_row_norms, bool(xp.any(x != 0))
    like = {"dtype": x.dtype, "device": x.device}
    start, fitted = backend.contiguous_copy(x), xp.zeros(x.shape, **like)
    slopes = xp.zeros((runs, problem.row_count), **like)
    # Each row's remaining share of the start, and last, the mean of those.
    fading = xp.ones((runs, problem.row_count * warm + 1), **like)
    gain = 1 / (problem.components * problem.ridge)
    while True:
        problem.run_loop(_loop(warm), problem.visits(), norms, gain, fitted, slopes, start, fading)
        yield fitted + fading[:, -1:] * start if warm else fitted


@cache
def _loop(warm: bool) -> Loop:
    def loop(device: Device, rows: Rows) -> Callable[..., None]:
        dot, add, ahead, first = rows.dot, rows.add, rows.look_ahead, rows.first
        slope, curvature, hint, sync = rows.slope, rows.curvature, device.prefetch, device.sync
        warp, warps, real = device.warp, device.warps, device.real

        def body(
            values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
            parameter: float, lineup: Array, streams: Array, norms: Array, gain: float, X: Array,
            all_slopes: Array, origins: Array, all_fading: Array,
        ) -> None:  # fmt: skip
            for place in range(warp(), len(lineup), warps):
                run, visits = lineup[place, 0], streams[lineup[place, 1]]
                x, slopes, origin, fading = X[run], all_slopes[run], origins[run], all_fading[run]
                p, last = len(x), len(slopes)
                for step in range(len(visits)):
                    v = visits[step]
                    coming = ahead(values, columns, starts, first_rows, labels, visits, step, p)
                    hint(slopes, coming)
                    hint(norms, coming)
                    for i in range(first(first_rows, v), first(first_rows, v + 1)):
                        before, margin = slopes[i], dot(values, columns, starts, i, x)
                        if warm:
                            own, mean = fading[i], fading[last]
                            margin += mean * dot(values, columns, starts, i, origin)
                        wanted = slope(margin, labels[i], parameter)
                        share = 1.0 / (1.0 + gain * norms[i] * curvature(before, wanted, labels[i]))
                        now = real(before + share * (wanted - before))
                        add(values, columns, starts, i, real(gain) * (before - now), x)
                        slopes[i] = now
                        if warm:
                            fading[i] = own - share * own
                            fading[last] = mean - share * own / last
                        sync()

        return body

    return loop
