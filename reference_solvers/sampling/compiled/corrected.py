"""SAGA and SVRG, which correct a component's gradient by an earlier one."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from stepbench.core.device import Device, index
from stepbench.core.points import Array
from stepbench.protocols.batches import Batchable
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import LinearSum, Loop, Rows
from stepbench.reference_solvers.sampling.compiled.penalty import l1_prox, nonconvex_derivative
from stepbench.reference_solvers.sampling.memory import require_room


def compiled_saga(problem: Any, x: Array, step_size: float) -> Batchable:
    require_room(points := problem.components * x.size * bool(problem.nonconvex))
    return Batchable(_saga, problem, x, points + problem.row_count + 3 * x.size, step_size)


def compiled_svrg(problem: Any, x: Array, step_size: float, period: int) -> Batchable:
    return Batchable(_svrg, problem, x, 4 * x.size, (step_size, period), kind=period)


def _zeros(problem: LinearSum, starts: Array, width: int) -> Array:
    # A GPU kernel cannot take a row of width 0.
    shape = starts.shape[0], max(width, 1)
    return problem.backend.xp.zeros(shape, dtype=starts.dtype, device=starts.device)


def _penalties(problem: LinearSum) -> tuple[float, float, float]:
    return problem.ridge, problem.nonconvex, problem.l1


def _saga(problem: LinearSum, starts: Array, step_sizes: Sequence[float]) -> Points:
    backend, zeros, size = problem.backend, partial(_zeros, problem, starts), starts.shape[1]
    X, steps = backend.contiguous_copy(starts), backend.asarray(np.array(step_sizes, float))
    points = zeros(problem.components * size * bool(problem.nonconvex))
    state = *_penalties(problem), X, zeros(size), zeros(size), zeros(problem.row_count)
    loop, weight = _loop(keeps_table=True), 1 / problem.components
    # Fill the table by an epoch of steps of size 0.
    problem.run_loop(loop, np.arange(problem.components), 0 * steps, weight, *state, points)
    while True:
        problem.run_loop(loop, problem.visits(), steps, weight, *state, points)
        yield X


def _svrg(problem: LinearSum, starts: Array, settings: Sequence[tuple[float, int]]) -> Points:
    backend, zeros, period = problem.backend, partial(_zeros, problem, starts), settings[0][1]
    steps = backend.asarray(np.array([step_size for step_size, _ in settings], float))
    X, snapshots = backend.contiguous_copy(starts), backend.contiguous_copy(starts)
    G, D = zeros(starts.shape[1]), zeros(starts.shape[1])
    state = *_penalties(problem), X, G, D, zeros(1), snapshots
    loop, everything, left = _loop(keeps_table=False), np.arange(problem.components), 0
    while True:
        visits = problem.visits()
        while len(visits):
            if not left:
                snapshots[...], G[...], left = X, 0, period
                problem.run_loop(loop, everything, 0 * steps, 1 / problem.components, *state)
            taken, visits = visits[:left], visits[left:]
            problem.run_loop(loop, taken, steps, 0.0, *state, gradients_per_visit=2)
            left -= len(taken)
        yield X


@cache
def _loop(keeps_table: bool) -> Loop:
    """x is a run's point, g the mean of the earlier gradients, and d the newest less the earlier.

    g gains `weight` times d. With a table, that is of `derivatives` by row, and `points` by
    component for a nonconvex penalty. With none, `points` is the snapshot, and a positive weight
    marks the pass that sums its gradient. Any other penalty stays out of g, and acts at x.
    """

    def loop(device: Device, rows: Rows) -> Callable[..., None]:
        lane, lanes, warp, warps = device.lane, device.lanes, device.warp, device.warps
        dot, add, ahead, first = rows.dot, rows.add, rows.look_ahead, rows.first
        derivative, penalty, shrink = rows.derivative, nonconvex_derivative(device), l1_prox(device)
        sync, prefetch, real, zero = device.sync, device.prefetch, device.real, device.real(0)

        def body(
            values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
            parameter: float, active_runs: Array, streams: Array, step_sizes: Array,
            given_weight: float, given_ridge: float, given_nonconvex: float, l1: float,
            X: Array, G: Array, D: Array, all_derivatives: Array, all_points: Array,
        ) -> None:  # fmt: skip
            weight, ridge, nonconvex = real(given_weight), real(given_ridge), real(given_nonconvex)
            nonconvex_at_x = nonconvex
            if keeps_table:  # cupyx.jit has no conditional expression on a constant
                nonconvex_at_x = zero
            for place in range(warp(), len(active_runs), warps):
                run, visits = active_runs[place, 0], streams[active_runs[place, 1] % len(streams)]
                x, g, d, step_size, p = X[run], G[run], D[run], step_sizes[run], len(X[run])
                derivatives, points = all_derivatives[run], all_points[run]
                for n in range(len(visits)):
                    v = visits[n]
                    coming = ahead(values, columns, starts, first_rows, labels, visits, n, p)
                    if keeps_table:
                        prefetch(derivatives, coming)
                        if nonconvex != 0:
                            for j in range(lane(), p, lanes):
                                old = points[index(v * p + j)]
                                d[j] = penalty(x[j], nonconvex) - penalty(old, nonconvex)
                                points[index(v * p + j)] = x[j]
                            sync()
                    for i in range(first(first_rows, v), first(first_rows, v + 1)):
                        before = zero
                        if keeps_table:
                            before = derivatives[i]
                        elif weight == 0:
                            margin = dot(values, columns, starts, i, points)
                            before = real(derivative(margin, labels[i], parameter))
                        margin = dot(values, columns, starts, i, x)
                        latest = real(derivative(margin, labels[i], parameter))
                        add(values, columns, starts, i, latest - before, d, coming)
                        if keeps_table:
                            derivatives[i] = latest
                    for j in range(lane(), p, lanes):
                        at_x = ridge * x[j] + penalty(x[j], nonconvex_at_x)
                        x[j] -= step_size * (d[j] + g[j] + at_x)
                        g[j] += weight * d[j]
                        d[j] = zero
                    shrink(x, real(step_size * l1))
                    sync()

        return body

    return loop
