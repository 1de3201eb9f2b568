"""SAG, MC-SAG, MISO and RMISO, with a table of one number per row in place of gradients.

With g and m the means of the components' latest gradients and points, all four step to

    x - (g + L (x - m)) / (L + rho + staleness * D_n),

by at most radius / sqrt(n). SAG has L = 0, so its step size is 1 / rho.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from stepbench.core.backend import compiled_on_host
from stepbench.core.points import Array
from stepbench.core.visits import as_streams
from stepbench.protocols.batches import Batchable
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import LinearSum, Loop
from stepbench.reference_solvers.sampling.compiled.lazy_sag import lazy_sag_loop
from stepbench.reference_solvers.sampling.compiled.table_loop import table_loop
from stepbench.reference_solvers.sampling.memory import require_room


def compiled_table(
    problem: Any,
    x: Array,
    rho: float,
    staleness: float = 0.0,
    L: float = 0.0,
    radius: float = math.inf,
) -> Batchable:
    settings = rho, staleness, L, radius
    keeps_points, _ = form = _form(problem, settings)
    require_room(points := problem.components * x.size * keeps_points)
    entries = points + problem.row_count + 3 * x.size + 3 * problem.components * bool(staleness)
    return Batchable(_together, problem, x, entries, settings, kind=form)


def _form(problem: LinearSum, settings: tuple[float, ...]) -> tuple[bool, bool]:
    """What the loop is compiled for: whether it keeps points, and whether steps are bounded."""
    *_, L, radius = settings
    return bool(L or problem.nonconvex), radius < math.inf


def _together(problem: LinearSum, starts: Array, settings: Sequence[tuple[float, ...]]) -> Points:
    backend, xp, (runs, size) = problem.backend, problem.backend.xp, starts.shape
    keeps_points, bounded = _form(problem, settings[0])

    def zeros(width: int, dtype: Any = starts.dtype) -> Array:
        # A GPU kernel cannot take a row of width 0.
        return xp.zeros((runs, max(width, 1)), dtype=dtype, device=starts.device)

    state: tuple[Any, ...] = (1 / problem.components, problem.ridge, zeros(problem.row_count))
    loop: Loop
    if problem.is_sparse and not keeps_points:
        loop, pairs = lazy_sag_loop, zeros(2 * size)
        pairs[:, ::2] = starts
        X, state = pairs[:, ::2], (*state, pairs)
    else:
        loop, X = table_loop(keeps_points, bounded), backend.contiguous_copy(starts)
        # Rounding errors in the mean point persist, and in float32 they would drive the iterates.
        means = zeros(size), zeros(size, xp.float64)
        points = zeros(problem.components * size * keeps_points)
        state += (problem.nonconvex, problem.l1, X, *means, points)

    unused, moving = backend.asarray(np.zeros((1, 1))), backend.asarray(np.array(settings, float))
    aging, rings = any(staleness for _, staleness, *_ in settings), cache(_rings)

    def ages(visits: Array) -> Array:
        streams = as_streams(visits)
        return compiled_on_host(_staleness)(streams, *rings(len(streams), problem.components))

    def launch(visits: Array, n: float, ages: Array, settings: Array) -> None:
        shrinkage = backend.asarray(np.arange(n, n + (len(visits) if bounded else 1)))
        shrinkage **= -0.5
        problem.run_loop(loop, visits, ages, shrinkage, settings, *state)

    # Fill the table by an epoch of steps of size 0.
    standing = backend.asarray(np.tile([math.inf, 0.0, 0.0, math.inf], (runs, 1)))
    launch(np.arange(problem.components), n := 1.0, unused, standing)
    while True:
        visits = problem.visits()
        launch(visits, n, backend.asarray(ages(visits)) if aging else unused, moving)
        n += len(visits)
        yield X


def _rings(seeds: int, components: int) -> tuple[Array, Array, Array]:
    """By seed, a linked list of the components in the order of their last visits, with the times.

    One more entry closes the ring, and holds the present time.
    """
    ring = np.tile(np.arange(components + 1), (seeds, 1))
    return np.roll(ring, 1, axis=1), np.roll(ring, -1, axis=1), 0 * ring


def _staleness(streams: Array, all_older: Array, all_newer: Array, all_seen: Array) -> Array:
    """D_n after each of the next visits."""
    ages, end = np.empty(streams.shape), all_seen.shape[1] - 1
    for stream in range(len(streams)):
        older, newer, seen = all_older[stream], all_newer[stream], all_seen[stream]
        for step, v in enumerate(streams[stream]):
            newer[older[v]], older[newer[v]] = newer[v], older[v]
            older[v], newer[v] = older[end], end
            newer[older[end]] = v
            older[end] = v
            seen[v] = seen[end] = seen[end] + 1
            ages[stream, step] = seen[end] - seen[newer[end]]
    return ages
