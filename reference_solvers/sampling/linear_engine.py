"""The compiled engine for linear models. Its table holds one number per row, not a gradient."""

from collections.abc import Callable
from functools import cache

import numpy as np

from stepbench.backend import Device
from stepbench.points import Array
from stepbench.protocols.sampling import LinearSum, Loop, Rows
from stepbench.reference_solvers.sampling.rule import Rule, Step


class LinearEngine:
    """With a table and L = 0, which is SAG, the ridge acts at the current point, not the stored."""

    takes_batches = True

    def __init__(self, rule: Rule, problem: LinearSum, x: Array) -> None:
        self._rule, self._problem, self._x = rule, problem, problem.backend.contiguous_copy(x)
        self._keeps_points = rule.table and bool(rule.curvature or problem.nonconvex)
        self._gradient = self._zeros(x.size)
        self._slopes = self._zeros(problem.row_count if rule.table else 0)
        self._points = self._zeros(problem.components * x.size if self._keeps_points else 0)
        self._centre = self._zeros(x.size) if rule.table else problem.backend.contiguous_copy(x)

    def _zeros(self, size: int) -> Array:
        return self._problem.backend.xp.zeros(size, dtype=self._x.dtype, device=self._x.device)

    def advance(self, visits: Array, steps: Step) -> Array:
        problem, rule, upload = self._problem, self._rule, self._problem.backend.asarray
        sizes = 1 / (rule.curvature + steps.rho)
        state = (
            self._x,
            self._gradient,
            self._slopes,
            upload(sizes),
            1 / problem.components,
            problem.ridge,
        )
        plain_sag = rule.table and not self._keeps_points
        if plain_sag and problem.is_sparse and sizes.max() * problem.ridge < 1:
            problem.run_loop(_lazy_sag_loop, visits, *state)
        else:
            bounded = bool(np.isfinite(steps.radius).any())
            loop = _general_loop(rule.table, self._keeps_points, bounded)
            more = (self._points, self._centre, upload(steps.weight), upload(steps.radius))
            problem.run_loop(loop, visits, *state, *more, rule.curvature, problem.nonconvex)
        return self._x


def _bounded_slope(value: float, nonconvex: float) -> float:
    """The derivative of the nonconvex penalty."""
    grown = 1.0 + value * value
    return 2.0 * nonconvex * value / (grown * grown) if nonconvex != 0 else 0.0


@cache
def _general_loop(table: bool, keeps_points: bool, bounded: bool) -> Loop:
    def loop(device: Device, rows: Rows) -> Callable[..., None]:
        thread, lanes, total, sync = device.thread, device.lanes, device.total, device.sync
        dot, add, ahead, first, slope = rows.dot, rows.add, rows.look_ahead, rows.first, rows.slope
        hint = device.prefetch
        bounded_slope = device.function(_bounded_slope)

        def body(
            values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
            parameter: float, visits: Array, x: Array, g: Array, slopes: Array, sizes: Array,
            share: float, ridge: float, points: Array, m: Array, weights: Array, radii: Array,
            L: float, nonconvex: float,
        ) -> None:  # fmt: skip
            p = len(x)
            fresh_ridge = 0.0
            if table:
                fresh_ridge += ridge * (L == 0)
            for step in range(len(visits)):
                v, weight, before = visits[step], share, 0.0
                if not table:  # cupyx.jit takes a constant condition only in a statement
                    weight = weights[step]
                coming = ahead(values, columns, starts, first_rows, labels, visits, step, len(x))
                hint(slopes, coming)

                # Bring the penalty and the point into the means.
                if keeps_points:
                    stored = max(v * p, 0)
                    for j in range(thread(), p, lanes):
                        old = points[stored + j]
                        change = bounded_slope(x[j], nonconvex) - bounded_slope(old, nonconvex)
                        g[j] += weight * (change + (ridge - fresh_ridge) * (x[j] - old))
                        m[j] += weight * (x[j] - old)
                        points[stored + j] = x[j]
                elif not table:
                    for j in range(thread(), p, lanes):
                        penalty = ridge * x[j] + bounded_slope(x[j], nonconvex)
                        g[j] = (1.0 - weight) * g[j] + weight * penalty
                        m[j] += weight * (x[j] - m[j])
                sync()

                for i in range(first(first_rows, v), first(first_rows, v + 1)):
                    if table:
                        before = slopes[i]
                    now = slope(dot(values, columns, starts, i, x), labels[i], parameter)
                    add(values, columns, starts, i, weight * (now - before), g)
                    if table:
                        slopes[i] = now

                size = sizes[step]
                if bounded:
                    squares = 0.0
                    for j in range(thread(), p, lanes):
                        pull = g[j] + fresh_ridge * x[j] + L * (x[j] - m[j])
                        squares += pull * pull
                    length = size * total(squares) ** 0.5
                    if length > radii[step]:
                        size *= radii[step] / length
                if L == 0:
                    for j in range(thread(), p, lanes):
                        x[j] -= size * (g[j] + fresh_ridge * x[j])
                else:
                    for j in range(thread(), p, lanes):
                        x[j] -= size * (g[j] + L * (x[j] - m[j]))
                sync()

        return body

    return loop


def _lazy_sag_loop(device: Device, rows: Rows) -> Callable[..., None]:
    """SAG at the cost of a row's nonzeros.

    The point is held as scale * (x - lag * g), so that a step changes only those two numbers.
    When g changes, x changes with it to leave the point where it is.
    """
    thread, lanes, sync, hint = device.thread, device.lanes, device.sync, device.prefetch
    total, ahead, first, slope = device.total, rows.look_ahead, rows.first, rows.slope

    def body(
        values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
        parameter: float, visits: Array, x: Array, g: Array, slopes: Array, sizes: Array,
        share: float, ridge: float,
    ) -> None:  # fmt: skip
        scale, lag = 1.0, 0.0
        for step in range(len(visits)):
            coming = ahead(values, columns, starts, first_rows, labels, visits, step, len(x))
            hint(slopes, coming)
            for i in range(first(first_rows, visits[step]), first(first_rows, visits[step] + 1)):
                # Both vectors in one pass over the row, which `dot` and `add` would take twice.
                before, part, begin = slopes[i], 0.0, max(starts[i], 0) + thread()
                for k in range(begin, starts[i + 1], lanes):
                    part += values[k] * (x[columns[k]] - lag * g[columns[k]])
                now = slope(scale * total(part), labels[i], parameter)
                change = share * (now - before)
                for k in range(begin, starts[i + 1], lanes):
                    column, amount = columns[k], change * values[k]
                    g[column] += amount
                    x[column] += amount * lag
                sync()
                slopes[i] = now
            scale *= 1.0 - sizes[step] * ridge
            lag += sizes[step] / scale
            if scale < 1e-100 or step == len(visits) - 1:
                for j in range(thread(), len(x), lanes):
                    x[j] = scale * (x[j] - lag * g[j])
                scale, lag = 1.0, 0.0
            sync()

    return body
