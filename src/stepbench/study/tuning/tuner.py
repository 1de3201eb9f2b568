"""One solver's trials on one problem: what is tried next, and what is said of the winner."""

import json
import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from stepbench.catalog import names as catalog
from stepbench.catalog.trials import prepare
from stepbench.core.bridge import Bridge
from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Point, norm
from stepbench.core.solvers import Solver
from stepbench.core.specs import format_spec, format_value
from stepbench.core.status import SCORES
from stepbench.protocols.problem import Problem
from stepbench.study.tuning.axes import Axis, axis_of, is_number, ranges_of
from stepbench.study.tuning.scores import Curve, Score, by_last_value, scores
from stepbench.study.tuning.search import proposals, spread


class Tuner:
    """`given` is the user's grid, or one solver. Those are tried first, and win a tie.

    `by` names the metric that the user tunes for, if any.
    """

    def __init__(
        self,
        problem: Problem,
        name: str,
        given: list[Solver],
        budget: int,
        seeds: range,
        by: str = "",
        start: Point | None = None,
    ) -> None:
        self._by, self._prepare = by, partial(prepare, problem, start=start)
        self.problem, self.name, self._given, self._seeds = problem, name, given, seeds
        self._trials: list[Solver] = []
        self._curves: list[list[Curve]] = []
        self._axes: dict[str, Axis] = {}
        self._why_not = self._find_axes()
        #: How many trials it may make.
        self.budget = budget if self._axes else len(given) if len(given) > 1 else 0

    def ask(self) -> list[Solver]:
        """The next trials; none once the budget or the values are used up."""
        if len(self._trials) >= self.budget:
            return []
        axes = list(self._axes.values())
        if not self._trials:
            if len(self._given) > 1:
                return self._given
            count = self.budget // 2
            return self._given + self._new(self._given[0], spread(axes, count), count)
        places = [
            [axis.place(trial.settings[option]) for option, axis in self._axes.items()]
            for trial in self._trials
        ]
        # A default of None stands for a value that only the solver knows.
        known = np.flatnonzero(np.isfinite(places).all(axis=1))
        found = self._scores()
        ahead = proposals(np.array(places)[known], [found[at] for at in known])
        return self._new(self._trials[found.index(min(found))], ahead, 1)

    def tell(self, trial: Solver, curves: list[Curve]) -> None:
        self._trials.append(trial)
        self._curves.append(curves)

    def choice(self) -> tuple[Solver, str]:
        """The winner under the solver's own name, and as JSON what a reader must know of it."""
        if not self._trials:
            return self._given[0], json.dumps({"not tuned": self._why_not})
        found = self._scores()
        best, varied = self._trials[found.index(score := min(found))], _varied(self._trials)
        chosen = {option: best.settings.get(option) for option in varied}
        facts = {
            "trials": str(len(self._trials)),
            "for": self._aim(),
            "not tuned": _joined(list(filter(self._is_worth_naming, self.left_out()))),
            "at the edge of its grid": _joined(
                [key for key in varied if self._is_at_edge(best, key)]
            ),
            "doubt": _doubt(score, len(self._seeds)),
            "on the reported start": "which is the same for every seed" * self._has_one_start(),
        }
        summary = {key: "default" if it is None else format_value(it) for key, it in chosen.items()}
        summary |= {key: fact for key, fact in facts.items() if fact}
        return replace(best, name=self.name), json.dumps(summary)

    def left_out(self) -> list[str]:
        """The options that keep their defaults, since nobody set them and no trial does."""
        taken = {*self._given[0].options, *self._axes}
        return [option for option in self._given[0].defaults if option not in taken]

    def _is_worth_naming(self, option: str) -> bool:
        """Another library's optimizer has many switches, which nobody would tune."""
        solver = self._given[0]
        is_switch = isinstance(solver.defaults[option], bool | None)
        return not (is_switch and isinstance(solver.function, Bridge))

    def _find_axes(self) -> str:
        """Fill `_axes`, and say why there may be none. A grid keeps to its own options."""
        solver = self._given[0]
        trial, ranges = self._prepare(solver, seed=self._seeds[0]), ranges_of(solver)
        try:
            trial.require_fit()
        except Unsupported:
            return "unfit for the problem"
        free = _varied(self._given) or self.left_out()
        axes = {name: axis_of(trial, name, ranges[name]) for name in ranges if name in free}
        self._axes = {option: axis for option, axis in axes.items() if axis}
        if free:
            return f"no range for {_joined(free, 'or')}" + " on this problem" * bool(axes)
        return "options fixed" if solver.options else "no options"

    def _new(self, base: Solver, places: Iterable[Array], count: int) -> list[Solver]:
        """Solvers at the first of these places whose values are valid and not yet tried."""
        shared = {key: base.settings[key] for key in _varied(self._given)}
        seen = [[it.settings[key] for key in self._axes] for it in self._trials or self._given]

        def is_new(values: list[Any]) -> bool:
            if is_fresh := None not in values and values not in seen:
                seen.append(values)
            return is_fresh

        points = (list(map(Axis.value, self._axes.values(), place)) for place in places)
        options = (dict(zip(self._axes, it, strict=True)) for it in filter(is_new, points))
        return [
            catalog.solver(base, label=format_spec(self.name, shared | own), **own)
            for own in islice(options, count)
        ]

    def _scores(self) -> list[Score]:
        usual = scores(self._curves, self.problem.optimum, self.problem.target)
        return by_last_value(self._curves, usual) if self._has_last_values() else usual

    def _has_last_values(self) -> bool:
        return any(math.isfinite(curve.last) for curves in self._curves for curve in curves)

    def _aim(self) -> str:
        curves = [curve for curves in self._curves for curve in curves if not curve.has_failed]
        if self._has_last_values():
            return self._by + " on the held-out data that is reported" * (self._by in SCORES)
        if self._by and any(curve.is_blind for curve in curves):
            return f"the target, as it has no {self._by}"
        return self._by

    def _is_at_edge(self, best: Solver, option: str) -> bool:
        tried = [it for trial in self._trials if is_number(it := trial.settings.get(option))]
        return bool(tried) and best.settings.get(option) in (min(tried), max(tried))

    def _has_one_start(self) -> bool:
        seeds = self._seeds[0], self.problem.variant(self._seeds[0])
        own, reported = (self._prepare(self._given[0], seed=seed).start for seed in seeds)
        return not norm(own - reported)


def _varied(solvers: list[Solver]) -> list[str]:
    settings = [solver.settings for solver in solvers]
    return [key for key in settings[0] if len({format_value(it.get(key)) for it in settings}) > 1]


def _joined(names: list[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _doubt(score: Score, seeds: int) -> str:
    if not score.course:
        return "no trial lowered the objective"
    if score.failures:
        return f"it failed on {score.failures} of {seeds} seeds"
    return f"it rose again on {score.relapses} of {seeds} seeds" * bool(score.relapses)
