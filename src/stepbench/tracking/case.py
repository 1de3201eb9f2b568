"""Measure one case exactly, to follow it across commits.

A cost read from a trace has the resolution of its checkpoints. A tracked case pins an absolute
target and takes several passes: one refereed at every iteration, which gives the count; a timed
replay with no referee; and replays for memory.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from stepbench.catalog.names import SolverLike
from stepbench.catalog.trials import prepare
from stepbench.core.backend import NUMPY, Backend
from stepbench.core.backend_choice import get_backend
from stepbench.core.errors import Absent, InputError
from stepbench.core.options import checked
from stepbench.core.points import Point
from stepbench.core.solvers import Solver
from stepbench.core.status import FEASIBLE, MEASURES
from stepbench.measure.memory import MemoryMeter, peak_of
from stepbench.measure.own_columns import (
    Better,
    Metrics,
    check_metrics,
    directions,
    logged,
    measured,
)
from stepbench.measure.referee import host_point, judge_iterate
from stepbench.measure.steady_heap import steady_heap
from stepbench.measure.stepping import Stepper, Trial
from stepbench.measure.tensor_memory import with_tensors
from stepbench.options import Count
from stepbench.protocols.problem import Problem
from stepbench.tracking.checkout import ProblemSource, load_problem, load_solver, name_of
from stepbench.tracking.reaching import advance_to_target, feasible_objective
from stepbench.tracking.signatures import Unbudgeted

# Of a number's size at the start.
_ROUNDING = 1e-9


class TargetMissed(Exception):
    """The solver no longer reaches the case's target."""


class BadAnswer(Exception):
    """The solver's last point is not finite, or not feasible."""


class _Derived(str):
    """A name that nobody chose, which `dataclasses.replace` must not carry to another case."""


@dataclass(frozen=True)
class Case:
    """A solver on a problem, with an objective value to reach within `budget` iterations.

    Parameters
    ----------
    problem : str, Problem or callable
        A spec, a problem, or a function that returns one.
    solver : str, Solver or callable
        A spec, a generator function, or a function `fit(problem, start, iterations, seed)`.
        A function `fit(problem)` or `fit(problem, seed)` has its own start and its own stop.
    target : float
        The objective value to reach, at a feasible point. The start must not meet it.
    budget : int
        The most iterations. Accuracy and memory are measured over all of them.
    seed, seeds : int
        The first seed, and how many. Counts of a case with several are compared seed by seed.
    backend : {"numpy", "cupy"}
        A `cupy` case is skipped where there is no device.
    stride : int
        The referee looks every that many iterations; on a finite sum, use an epoch.
    timed : bool
        Whether the default gate times it.
    dtype : {"float64", "float32"}
        The solver's precision.
    name : str, optional
        Keeps the case and its history when its specs change. By default `SOLVER on PROBLEM`.
    adapter : bool
        Whether a `FILE.py:FUNCTION` is glue from the working tree, and not the measured commit's.
    own_stop : bool
        Costs are those of the whole run, until the solver stops or the budget ends. Its answer
        must still be at the target.
    metrics : sequence of str or dict, optional
        The only metrics that the gate judges, as its report names them. By default all. A dict
        stands for `own_metrics`.
    own_metrics : dict, optional
        By name, functions `f(problem, x)`. The gate judges their values at the end of the budget.
    better : dict, optional
        As in `{"overlap": "higher"}`. A problem's extra measure is judged if it is named here, in
        `metrics`, in `thresholds`, or in the `better` of your own problem's class. A logged number
        that is named here is no cost, but a score.
    thresholds : dict of str to float, optional
        For a metric, the ratio of head to base above which it is a regression.

    Examples
    --------
    >>> import stepbench as sb
    >>> case = sb.Case("nmf-synthetic[rank=5]", "hals", target=1e9, budget=50)
    >>> case.name
    'hals on nmf-synthetic[rank=5]'
    >>> case.iterations
    1
    """

    problem: ProblemSource
    solver: SolverLike
    target: float
    budget: int = 1000
    seed: int = 0
    backend: str = "numpy"
    stride: int = 1
    seeds: int = 1
    timed: bool = False
    dtype: str = "float64"
    _: KW_ONLY
    name: str = ""
    adapter: bool = False
    own_stop: bool = False
    metrics: Sequence[str] | Metrics | None = field(default=None, hash=False)
    own_metrics: Metrics = field(default_factory=dict, hash=False)
    better: Better = field(default_factory=dict, hash=False)
    thresholds: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name in ("budget", "stride", "seeds"):
            checked(name, getattr(self, name), Count)
        if not checked("name", self.name, str) or isinstance(self.name, _Derived):
            vars(self)["name"] = _Derived(self._default_name())
        if not isinstance(self.target, Real) or math.isnan(self.target):
            raise InputError(f"{self.name}: the target is an objective value, not {self.target!r}")
        if isinstance(self.metrics, Mapping):
            vars(self).update(own_metrics={**self.own_metrics, **self.metrics}, metrics=None)
        if "accuracy" in self.own_metrics:
            raise InputError(f"{self.name}: the gate has its own accuracy; try own_accuracy")
        directions(self.better)
        if self.metrics is not None:
            metrics = (self.metrics,) if isinstance(self.metrics, str) else tuple(self.metrics)
            if not metrics or not all(isinstance(metric, str) for metric in metrics):
                raise InputError(f"{self.name}: metrics is a list of names, with at least one")
            vars(self)["metrics"] = metrics
        for metric, ratio in self.thresholds.items():
            if not (isinstance(ratio, Real) and 1 <= ratio < math.inf):
                raise InputError(
                    f"{self.name}: the threshold of {metric} is a ratio, such as 1.1 for 10% "
                    f"more, and not {ratio!r}"
                )

    def _default_name(self) -> str:
        solver, problem = (name_of(part, self.adapter) for part in (self.solver, self.problem))
        device = "" if self.backend == "numpy" else f" with {self.backend}"
        precision = "" if self.dtype == "float64" else f" in {self.dtype}"
        return f"{solver} on {problem}{device}{precision}"

    def lacks(self) -> str:
        """Why this commit or machine has no such case; empty if it has."""
        try:
            _ = get_backend(self.backend), self._solver, self._problem
        except Absent as error:
            return str(error)
        return ""

    @property
    def runs_to_its_stop(self) -> bool:
        """Whether the case or the solver's signature says so."""
        return self.own_stop or isinstance(self._solver.function, Unbudgeted)

    @property
    def starts_at_target(self) -> bool:
        """Whether the first seed's start meets the target, which then asks nothing of a solver."""
        trial = self.trial
        measures = judge_iterate(trial.problem, trial.start, trial.backend)[1]
        return bool(measures["infeasibility"] <= FEASIBLE and measures["objective"] <= self.target)

    @cached_property
    def scores(self) -> dict[str, tuple[int, float]]:
        """The user's numbers that are judged at the end of the budget.

        Each has -1 if higher is better and else 1, and the change that rounding may explain.
        """
        named = {*self.own_metrics, *(self.metrics or ()), *self.thresholds, *self.better}
        # Not the zoo's: their held-out errors may well rise when a solver gets better.
        for base in type(self._problem).__mro__:
            if base.__module__.partition(".")[0] != "stepbench":
                named |= set(vars(base).get("better", ()))
        if not named:
            return {}
        trial = self.trial
        check_metrics(self.own_metrics, trial.problem, trial.start)
        measures = judge_iterate(trial.problem, trial.start, trial.backend)[1]
        start = self._own_values(trial, trial.start, measures)
        sizes = {name: abs(value) for name, value in start.items() if math.isfinite(value)}
        ways = {"held_out_accuracy": "higher", "f_score": "higher"}
        ways |= directions(self.better, trial.problem)
        return {
            name: (-1 if ways.get(name) == "higher" else 1, _ROUNDING * sizes.get(name, 0.0))
            for name in sorted(named & {*start, *self.better})
        }

    def _own_values(
        self, trial: Trial, point: Point, measures: dict[str, float]
    ) -> dict[str, float]:
        """The problem's extras, whose `accuracy` is not the gate's, and the user's metrics."""
        extras = {name: value for name, value in measures.items() if name not in MEASURES}
        if "accuracy" in extras:
            extras["held_out_accuracy"] = extras.pop("accuracy")
        return extras | measured(self.own_metrics, trial.problem, point, {})

    @cached_property
    def trial(self) -> Trial:
        """The first seed's trial, warmed up."""
        trial = self._trial(0)
        trial.warm_up()
        return trial

    @cached_property
    def iterations(self) -> int:
        """The first seed's first iteration whose point is feasible and at or below the target."""
        self._end_replay()
        return iterations_to_target(self.trial, self.target, self.budget, self.stride)

    @np.errstate(all="ignore")
    def outcome(self, index: int = 0) -> dict[str, float]:
        """For one seed: `iterations` and calls by kind at the target, `objective` at the budget.

        What the solver has logged comes with the calls, and the `scores` with the objective. A
        seed that misses has `reached` 0, and the cost of all its iterations. A black box that
        stops by itself has NaN iterations.
        """
        with closing(self._begin(self._trial(index) if index else self.trial)) as stepper:
            if self.runs_to_its_stop:
                stepper.advance(self.budget)
                reached = feasible_objective(stepper) <= self.target
            else:
                reached = advance_to_target(stepper, self.target, self.budget, self.stride)
            is_unseen = self.runs_to_its_stop and self._solver.is_black_box
            costs = {"iterations": math.nan if is_unseen else stepper.iteration}
            costs |= stepper.work.counts() | logged(stepper.private)
            if stepper.iteration < self.budget and not stepper.finished:
                stepper.advance(self.budget)
            trial = stepper.trial
            point = host_point(stepper.point, trial.start, trial.backend)
            point, measures = judge_iterate(trial.problem, point, trial.backend)
            own = logged(stepper.private) | self._own_values(trial, point, measures)
        if not math.isfinite(measures["objective"]):
            raise BadAnswer(f"NaN or infinity by iteration {stepper.iteration}")
        if not measures["infeasibility"] <= FEASIBLE:
            raise BadAnswer(f"outside the constraint set by {measures['infeasibility']:.2g}")
        scores = {name: own[name] for name in self.scores if name in own}
        return {"reached": float(reached), "objective": measures["objective"], **costs, **scores}

    def summary(self) -> dict[str, float]:
        """The median over the seeds of each entry of `outcome`, and the peak `memory` in bytes."""
        outcomes = [self.outcome(index) for index in range(self.seeds)]
        if np.mean([outcome.pop("reached") for outcome in outcomes]) <= 0.5:
            raise TargetMissed(
                f"{self.name} misses {self.target:g} within {self.budget} iterations"
            )
        keys = dict.fromkeys(key for outcome in outcomes for key in outcome)
        medians = {k: float(np.median([row.get(k, math.nan) for row in outcomes])) for k in keys}
        return medians | {"memory": self.peak_memory()}

    def timed_iterations(self, summary: Mapping[str, float]) -> int:
        """How far a timed replay goes."""
        return self.budget if self.runs_to_its_stop else round(summary["iterations"])

    def benchmark(self, fixture: Any, rounds: int = 10) -> dict[str, float]:
        """Time the case with pytest-benchmark, and save its `summary` as the test's `extra_info`.

        Parameters
        ----------
        fixture
            The test's `benchmark` argument.
        rounds : int
            How many replays are timed.

        Returns
        -------
        dict
            What was saved, in which an unknown count is left out.
        """
        if reason := self.lacks():
            raise InputError(f"{self.name}: {reason}")
        summary = self.summary()
        known = {key: value for key, value in summary.items() if not math.isnan(value)}
        fixture.extra_info.update(known)
        arguments = (self.timed_iterations(summary),)
        try:
            fixture.pedantic(
                Stepper.advance, setup=lambda: ((self.replay(), *arguments), {}), rounds=rounds
            )
        finally:
            self._end_replay()
        return known

    def replay(self) -> Stepper:
        """Fresh state, for `advance` to run with nothing else on the clock."""
        stepper = vars(self)["_replay"] = self._begin(self.trial)
        return stepper

    def peak_memory(self) -> float:
        """The most bytes that the solver holds within the budget, as a study reports them."""
        resident = self._meter_memory(self.trial.backend).peak  # first, as it may import PyTorch
        return peak_of(with_tensors(self.traced_memory), resident)

    def traced_memory(self) -> int:
        """The part of `peak_memory` that Python and the arrays hold, which repeats exactly."""
        for _ in range(2):  # the heap's hook makes CPython build a table for each function, once
            with closing(self._begin(self.trial)) as stepper, steady_heap():
                peak = stepper.traced_peak(self.budget)
        return peak

    def process_memory(self) -> float:
        """The most bytes resident within the budget, in this process and the solver's children."""
        return self._meter_memory(NUMPY).process_peak()

    def _meter_memory(self, backend: Backend) -> MemoryMeter:
        with closing(self._begin(self.trial)) as stepper:
            memory = stepper.meter.memory = MemoryMeter(self.trial.helpers, backend)
            stepper.advance(self.budget)
        return self._meter_memory(backend) if stepper.meter.has_missed_a_child else memory

    def _begin(self, trial: Trial) -> Stepper:
        self._end_replay()
        return trial.begin()

    def _end_replay(self) -> None:
        if stepper := vars(self).pop("_replay", None):
            stepper.close()

    @cached_property
    def _problem(self) -> Problem:
        return load_problem(self.problem, self.adapter)

    @cached_property
    def _solver(self) -> Solver:
        return load_solver(self.solver, self.adapter)

    def _trial(self, index: int) -> Trial:
        seed, backend = self.seed + index, get_backend(self.backend, self.dtype)
        return prepare(self._problem, self._solver, seed=seed, backend=backend)


def objective_after(trial: Trial, iterations: int) -> float:
    """The objective after that many iterations; infinite at an infeasible point."""
    with closing(trial.after(iterations)) as stepper:
        return feasible_objective(stepper)


def iterations_to_target(trial: Trial, target: float, budget: int, stride: int = 1) -> int:
    """The first iteration at the target."""
    with closing(trial.begin()) as stepper:
        if not advance_to_target(stepper, target, budget, stride):
            raise TargetMissed(
                f"{trial.solver.name} is above {target:g} after {stepper.iteration} iterations"
            )
    return stepper.iteration
