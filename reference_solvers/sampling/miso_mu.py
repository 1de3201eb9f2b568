from collections.abc import Callable
from functools import cache

from numpy.random import Generator

from stepbench.backend import Device
from stepbench.errors import Unsupported
from stepbench.points import Array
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
    backend, xp = problem.backend, problem.backend.xp
    norms, warm = problem.squared_row_norms, bool(xp.any(x != 0))
    start, fitted, slopes = backend.contiguous(x), xp.zeros_like(x), xp.zeros_like(norms)
    # Each row's remaining share of the start, and last, the mean of those.
    fading = xp.ones(problem.row_count + 1 if warm else 0, dtype=x.dtype, device=x.device)
    gain = 1 / (problem.components * problem.ridge)
    while True:
        problem.run_loop(_loop(warm), problem.visits(), fitted, slopes, norms, gain, start, fading)
        yield fitted + fading[-1] * start if warm else fitted


@cache
def _loop(warm: bool) -> Loop:
    def loop(device: Device, rows: Rows) -> Callable[..., None]:
        dot, add, ahead, first = rows.dot, rows.add, rows.look_ahead, rows.first
        slope, curvature, hint, sync = rows.slope, rows.curvature, device.prefetch, device.sync

        def body(
            values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
            parameter: float, visits: Array, x: Array, slopes: Array, norms: Array, gain: float,
            start: Array, fading: Array,
        ) -> None:  # fmt: skip
            last = len(slopes)
            for step in range(len(visits)):
                coming = ahead(values, columns, starts, first_rows, labels, visits, step, len(x))
                hint(slopes, coming)
                hint(norms, coming)
                for i in range(
                    first(first_rows, visits[step]), first(first_rows, visits[step] + 1)
                ):
                    before, own, mean = slopes[i], 0.0, 0.0
                    margin = dot(values, columns, starts, i, x)
                    if warm:
                        own, mean = fading[i], fading[last]
                        margin += mean * dot(values, columns, starts, i, start)
                    wanted = slope(margin, labels[i], parameter)
                    share = 1.0 / (1.0 + gain * norms[i] * curvature(before, wanted, labels[i]))
                    add(values, columns, starts, i, -gain * share * (wanted - before), x)
                    slopes[i] = before + share * (wanted - before)
                    if warm:
                        fading[i] = own - share * own
                        fading[last] = mean - share * own / last
                    sync()

        return body

    return loop
