import math
from collections.abc import Callable, Sequence
from functools import cache

from numpy.random import Generator

from stepbench.core.device import Device
from stepbench.core.errors import Unsupported
from stepbench.core.points import Array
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
    return _batchable(problem, x, extrapolated=False)


def miso_mu_extrapolated(problem: LinearSum, x: Array, rng: Generator) -> Points:
    """`miso-mu` for a weak ridge and more samples than features: Catalyst, with restarts.

    Each epoch runs `miso-mu` on f + kappa |x - y|^2 / 2, with ridge + kappa = L / M for the mean
    curvature bound L. Then y moves to x plus momentum, which is dropped when it points uphill.
    Where the ridge is that large already, this is `miso-mu`.
    """
    return _batchable(problem, x, extrapolated=True)


def _batchable(problem: LinearSum, x: Array, extrapolated: bool) -> Batchable:
    if not hasattr(problem, "run_loop") or not problem.ridge or problem.nonconvex:
        raise Unsupported("needs a linear model whose only penalty is a positive ridge")
    entries = 2 * problem.row_count + 8 * x.size
    return Batchable(_together, problem, x, entries, setting=extrapolated, kind=extrapolated)


def _together(problem: LinearSum, x: Array, extrapolated: Sequence[bool]) -> Points:
    xp, epoch, ridge = problem.backend.xp, problem.components, problem.ridge
    if extrapolated[0]:
        ridge = max(ridge, (problem.lipschitz(x[0, :]) - ridge) / epoch)
    # The share of the centre y in the point, and the momentum for that conditioning.
    pull, root = 1 - problem.ridge / ridge, math.sqrt(problem.ridge / ridge)
    momentum = (1 - root) / (1 + root)
    warm, like = bool(xp.any(x != 0)), {"dtype": x.dtype, "device": x.device}
    fitted, origin = (problem.backend.contiguous(share * x) for share in (pull, 1 - pull))
    slopes = xp.zeros((x.shape[0], problem.row_count), **like)
    # Each row's remaining share of the origin, and last, the mean of those.
    fading = xp.ones((x.shape[0], problem.row_count * warm + 1), **like)
    state = (1 / (epoch * ridge), fitted, slopes, origin, fading)
    centre, previous, left = x, x, epoch if pull else math.inf
    while True:
        visits = problem.visits()
        while len(visits):
            if not left:
                move = x - previous
                uphill = xp.sum((centre - x) * move, axis=1, keepdims=True) > 0
                previous, ahead = xp.asarray(x, copy=True), xp.where(uphill, x, x + momentum * move)
                fitted += pull * (ahead - centre)
                centre, left = ahead, epoch
            count = int(min(left, len(visits)))
            problem.run_loop(_loop(warm), visits[:count], *state)
            visits, left = visits[count:], left - count
            x = fitted + fading[:, -1:] * origin if warm else fitted
        yield x


@cache
def _loop(warm: bool) -> Loop:
    def loop(device: Device, rows: Rows) -> Callable[..., None]:
        warp, warps, sync, hint = device.warp, device.warps, device.sync, device.prefetch
        dot, dot_and_square, add, ahead = rows.dot, rows.dot_and_square, rows.add, rows.look_ahead
        first, slope, curvature, real = rows.first, rows.slope, rows.curvature, device.real

        def body(
            values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
            parameter: float, lineup: Array, streams: Array, gain: float, X: Array,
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
                    for i in range(first(first_rows, v), first(first_rows, v + 1)):
                        before = slopes[i]
                        margin, square = dot_and_square(values, columns, starts, i, x)
                        if warm:
                            own, mean = fading[i], fading[last]
                            margin += mean * dot(values, columns, starts, i, origin)
                        wanted = slope(margin, labels[i], parameter)
                        share = 1.0 / (1.0 + gain * square * curvature(before, wanted, labels[i]))
                        now = real(before + share * (wanted - before))
                        add(values, columns, starts, i, real(gain) * (before - now), x, coming)
                        slopes[i] = now
                        if warm:
                            fading[i] = own - share * own
                            fading[last] = mean - share * own / last
                        sync()

        return body

    return loop
