"""The compiled engine for linear models. Its table holds one number per row, not a gradient."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from stepbench.core.points import Array
from stepbench.protocols.sampling import LinearSum
from stepbench.reference_solvers.sampling.lazy_sag import lazy_sag_loop
from stepbench.reference_solvers.sampling.linear_loop import rule_loop
from stepbench.reference_solvers.sampling.rule import Rule


class Form(NamedTuple):
    """What a rule's loop is compiled for. Rules of one form can share a launch."""

    means: str
    keeps_points: bool
    bounded: bool

    @classmethod
    def of(cls, rule: Rule, problem: LinearSum) -> Self:
        keeps_points = rule.means == "table" and bool(rule.curvature or problem.nonconvex)
        return cls(rule.means, keeps_points, rule.radius < math.inf)


class LinearEngine:
    """Moves any number of runs, each with its rule, its row of `starts` and its row of all state.

    With a table and L = 0, which is SAG, the ridge acts at the current point, not the stored.
    """

    takes_many = True

    def __init__(self, rules: Sequence[Rule], problem: LinearSum, starts: Array) -> None:
        self._problem, self._starts, backend = problem, starts, problem.backend
        self._form = form = Form.of(rules[0], problem)
        self._settings = backend.asarray(
            np.array([[r.rho, r.staleness, r.curvature, r.radius] for r in rules], float)
        )
        size, table = starts.shape[1], form.means == "table"
        slopes = self._zeros(problem.row_count * table)
        self._unused = backend.asarray(np.zeros((1, 1)))
        self._lazy = problem.is_sparse and form == ("table", False, False)
        self._state: tuple[Any, ...]
        if self._lazy:
            pairs = self._zeros(2 * size)
            pairs[:, ::2] = starts
            self._x, self._state = pairs[:, ::2], (pairs, slopes)
            return
        rows: dict[float, int] = {}
        fade_of = np.array([rows.setdefault(rule.decay, len(rows)) for rule in rules])
        self._decays = backend.asarray(np.array(list(rows), float)[:, None])
        self._x = backend.contiguous_copy(starts)
        mean_point = backend.contiguous_copy(starts)
        if table:  # its rounding errors never fade, and in float32 they would drive the iterates
            mean_point = backend.xp.zeros_like(mean_point, dtype=backend.xp.float64)
        self._state = (
            self._x,
            self._zeros(size),
            mean_point,
            slopes,
            self._zeros(problem.components * size * form.keeps_points),
            backend.asarray(fade_of),
            problem.nonconvex,
        )

    def _zeros(self, size: int) -> Array:
        """Never of width 0, since a GPU kernel cannot take a row of such an array."""
        like, xp = self._starts, self._problem.backend.xp
        return xp.zeros((like.shape[0], max(size, 1)), dtype=like.dtype, device=like.device)

    def fill(self) -> None:
        standing = np.tile([math.inf, 0.0, 0.0, math.inf], (self._starts.shape[0], 1))
        visits = np.arange(self._problem.components)
        self._launch(visits, 0, self._unused, self._problem.backend.asarray(standing))

    def advance(self, visits: Array, taken: int, ages: Array) -> Array:
        ages = self._unused if ages is None else self._problem.backend.asarray(ages)
        self._launch(visits, taken, ages, self._settings)
        return self._x

    def _launch(self, visits: Array, taken: int, ages: Array, settings: Array) -> None:
        problem, form = self._problem, self._form
        shared = (ages, settings, 1 / problem.components, problem.ridge, *self._state)
        if self._lazy:
            problem.run_loop(lazy_sag_loop, visits, *shared)
            return
        fades = self._unused
        if form.means != "table" or form.bounded:
            numbers = np.arange(taken + 1.0, taken + 1.0 + len(visits))
            fades = problem.backend.asarray(numbers) ** -self._decays
        problem.run_loop(rule_loop(*form), visits, *shared, fades)
