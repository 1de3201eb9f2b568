"""PSGD and SRMM, which keep no table."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from stepbench.core.device import Device
from stepbench.core.points import Array
from stepbench.protocols.batches import Batchable
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum, LinearSum, Loop, Rows
from stepbench.reference_solvers.sampling.compiled.penalty import l1_prox, nonconvex_derivative


def compiled_running(
    problem: FiniteSum, x: Array, decay: float, rho: float, L: float = 0.0
) -> Batchable:
    """The steps of `plain_srmm`; with no L, those of `plain_psgd` with the step size 1 / rho."""
    return Batchable(_together, problem, x, 3 * x.size, (decay, rho, L), kind=bool(L))


def _together(problem: LinearSum, starts: Array, settings: Sequence[tuple[float, ...]]) -> Points:
    backend, (decays, rhos, Ls) = problem.backend, np.array(settings, float).T
    # Runs of one decay share a row of weights.
    exponents, schedules = map(backend.asarray, np.unique(-decays, return_inverse=True))
    X, G, M = (backend.contiguous_copy(starts) for _ in range(3))
    G[...] = 0
    state = (
        *map(backend.asarray, (rhos, Ls)),
        problem.ridge,
        problem.nonconvex,
        problem.l1,
        X,
        G,
        M,
    )
    loop, n = _loop(averages=bool(Ls[0])), 1.0
    while True:
        visits = problem.visits()
        weights = backend.asarray(np.arange(n, n + len(visits))) ** exponents[:, None]
        problem.run_loop(loop, visits, schedules, weights, *state)
        n += len(visits)
        del weights  # or the next would be built beside them
        yield X


@cache
def _loop(averages: bool) -> Loop:
    """x is a run's point. g and m are its means of gradients and points, or g is the newest."""

    def loop(device: Device, rows: Rows) -> Callable[..., None]:
        lane, lanes, warp, warps = device.lane, device.lanes, device.warp, device.warps
        dot, add, ahead, first = rows.dot, rows.add, rows.look_ahead, rows.first
        derivative, penalty, shrink = rows.derivative, nonconvex_derivative(device), l1_prox(device)
        sync, real, one = device.sync, device.real, device.real(1)

        def body(
            values: Array, columns: Array, starts: Array, first_rows: Array, labels: Array,
            parameter: float, active_runs: Array, streams: Array, schedules: Array, weights: Array,
            rhos: Array, Ls: Array, given_ridge: float, given_nonconvex: float, l1: float,
            X: Array, G: Array, M: Array,
        ) -> None:  # fmt: skip
            ridge, nonconvex = real(given_ridge), real(given_nonconvex)
            for place in range(warp(), len(active_runs), warps):
                run, visits = active_runs[place, 0], streams[active_runs[place, 1]]
                x, g, m, L, p = X[run], G[run], M[run], Ls[run], len(X[run])
                longest, schedule = one / (L + rhos[run]), weights[schedules[run]]
                for n in range(len(visits)):
                    v, weight, step_size = visits[n], schedule[n], longest
                    coming = ahead(values, columns, starts, first_rows, labels, visits, n, p)
                    if averages:
                        for j in range(lane(), p, lanes):
                            g[j] += weight * (ridge * x[j] + penalty(x[j], nonconvex) - g[j])
                            m[j] += weight * (x[j] - m[j])
                    else:
                        weight, step_size = one, longest * schedule[n]
                        for j in range(lane(), p, lanes):
                            g[j] = ridge * x[j] + penalty(x[j], nonconvex)
                    sync()
                    for i in range(first(first_rows, v), first(first_rows, v + 1)):
                        margin = dot(values, columns, starts, i, x)
                        latest = real(derivative(margin, labels[i], parameter))
                        add(values, columns, starts, i, weight * latest, g, coming)
                    for j in range(lane(), p, lanes):
                        if averages:
                            x[j] -= step_size * (g[j] + L * (x[j] - m[j]))
                        else:
                            x[j] -= step_size * g[j]
                    shrink(x, real(step_size * l1))
                    sync()

        return body

    return loop
