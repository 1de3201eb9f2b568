"""The steps of `miso-mu`."""

from collections.abc import Callable
from functools import cache

from stepbench.core.device import Device
from stepbench.core.points import Array
from stepbench.protocols.sampling import LinearSum, Loop, Rows


class DualAscent:
    """Minimizes f + kappa |x - centre|^2 / 2, with ridge + kappa = `convexity`, from each start.

    The centre begins at the start. A point is x = fitted + mean(remains) * origin, where `fitted`
    is what the centre and the dual variables give, and `origin` is the rest of the start.
    """

    def __init__(self, problem: LinearSum, starts: Array, convexity: float) -> None:
        backend, xp, runs = problem.backend, problem.backend.xp, starts.shape[0]
        self._problem, self._warm = problem, bool(xp.any(starts != 0))
        self._centre_weight = 1 - problem.ridge / convexity
        self._gain = 1 / (problem.components * convexity)
        self._fitted = backend.contiguous(self._centre_weight * starts)
        self._origin = backend.contiguous((1 - self._centre_weight) * starts)
        like = {"dtype": starts.dtype, "device": starts.device}
        self._duals = xp.zeros((runs, problem.row_count), **like)
        # How much of the origin remains in each row, and last, the mean of those.
        self._remains = xp.ones((runs, problem.row_count * self._warm + 1), **like)

    def advance(self, visits: Array) -> Array:
        """Take a step per visit, and return the points."""
        state = self._gain, self._fitted, self._duals, self._origin, self._remains
        self._problem.run_loop(_loop(self._warm), visits, *state)
        return self._fitted + self._remains[:, -1:] * self._origin if self._warm else self._fitted

    def shift_centre(self, shift: Array) -> None:
        self._fitted += self._centre_weight * shift


@cache
def _loop(warm: bool) -> Loop:
    def loop(device: Device, rows: Rows) -> Callable[..., None]:
        warp, warps, sync, prefetch = device.warp, device.warps, device.sync, device.prefetch
        dot, dot_and_square, add, ahead = rows.dot, rows.dot_and_square, rows.add, rows.look_ahead
        first, derivative, curvature, real = (
            rows.first,
            rows.derivative,
            rows.curvature,
            device.real,
        )

        def body(
            values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
            parameter: float, active_runs: Array, streams: Array, gain: float, X: Array,
            all_duals: Array, origins: Array, all_remains: Array,
        ) -> None:  # fmt: skip
            for place in range(warp(), len(active_runs), warps):
                run, visits = active_runs[place, 0], streams[active_runs[place, 1]]
                x, duals, origin, remains = X[run], all_duals[run], origins[run], all_remains[run]
                p, last = len(x), len(duals)
                for n in range(len(visits)):
                    v = visits[n]
                    coming = ahead(values, columns, starts, first_rows, labels, visits, n, p)
                    prefetch(duals, coming)
                    for i in range(first(first_rows, v), first(first_rows, v + 1)):
                        before = duals[i]
                        margin, square = dot_and_square(values, columns, starts, i, x)
                        if warm:
                            own, mean = remains[i], remains[last]
                            margin += mean * dot(values, columns, starts, i, origin)
                        wanted = derivative(margin, labels[i], parameter)
                        t = 1.0 / (1.0 + gain * square * curvature(before, wanted, labels[i]))
                        latest = real(before + t * (wanted - before))
                        add(values, columns, starts, i, real(gain) * (before - latest), x, coming)
                        duals[i] = latest
                        if warm:
                            remains[i] = own - t * own
                            remains[last] = mean - t * own / last
                        sync()

        return body

    return loop
