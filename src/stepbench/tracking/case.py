"""Measure one case exactly, to follow it across commits.

A cost read from a trace has the resolution of its checkpoints. A tracked case pins an absolute
target and takes several passes: one refereed at every iteration, which gives the count; a timed
replay with no referee; and replays for memory.
"""

import math
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stepbench.catalog.trials import prepare
from stepbench.core.backend import NUMPY, Backend
from stepbench.core.backend_choice import get_backend
from stepbench.core.errors import Absent
from stepbench.core.options import checked
from stepbench.core.solvers import Solver
from stepbench.core.status import FEASIBLE
from stepbench.measure.memory import MemoryMeter, peak_of
from stepbench.measure.referee import host_point, judge_iterate
from stepbench.measure.steady_heap import steady_heap
from stepbench.measure.stepping import Stepper, Trial
from stepbench.options import Count
from stepbench.protocols.problem import Problem
from stepbench.tracking.checkout import load_problem, load_solver


class TargetMissed(Exception):
    """The solver no longer reaches the case's target."""


class BadAnswer(Exception):
    """The solver's last point is not finite, or not feasible."""


@dataclass(frozen=True)
class Case:
    """A solver on a problem, with an objective value to reach within `budget` iterations.

    Parameters
    ----------
    problem, solver : str
        Specs. `FILE.py:FUNCTION` and `MODULE:FUNCTION` are taken from the measured commit.
    target : float
        The objective value to reach, at a feasible point.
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

    Examples
    --------
    >>> case = Case("nmf-synthetic[rank=5]", "hals", target=1e9, budget=50)
    >>> case.name
    'hals on nmf-synthetic[rank=5]'
    >>> case.iterations
    1
    """

    problem: str
    solver: str
    target: float
    budget: int = 1000
    seed: int = 0
    backend: str = "numpy"
    stride: int = 1
    seeds: int = 1
    timed: bool = False
    dtype: str = "float64"

    def __post_init__(self) -> None:
        for name in ("budget", "stride", "seeds"):
            checked(name, getattr(self, name), Count)

    @property
    def name(self) -> str:
        device = "" if self.backend == "numpy" else f" with {self.backend}"
        precision = "" if self.dtype == "float64" else f" in {self.dtype}"
        return f"{self.solver} on {self.problem}{device}{precision}"

    def lacks(self) -> str:
        """Why this commit or machine has no such case; empty if it has."""
        try:
            _ = get_backend(self.backend), self._solver, self._problem
        except Absent as error:
            return str(error)
        return ""

    @property
    def fingerprint(self) -> str:
        """A digest of the problem."""
        return self._problem.fingerprint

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

        A seed that misses has `reached` 0, and the cost of all its iterations.
        """
        with closing(self._begin(self._trial(index) if index else self.trial)) as stepper:
            reached = _advance_to_target(stepper, self.target, self.budget, self.stride)
            costs = {"iterations": stepper.iteration, **stepper.work.counts()}
            if stepper.iteration < self.budget and not stepper.finished:
                stepper.advance(self.budget)
            measures = _judge(stepper)
        if not math.isfinite(measures["objective"]):
            raise BadAnswer(f"NaN or infinity by iteration {stepper.iteration}")
        if not measures["infeasibility"] <= FEASIBLE:
            raise BadAnswer(f"outside the constraint set by {measures['infeasibility']:.2g}")
        return {"reached": float(reached), "objective": measures["objective"], **costs}

    def replay(self) -> Stepper:
        """Fresh state, for `advance` to run with nothing else on the clock."""
        stepper = vars(self)["_replay"] = self._begin(self.trial)
        return stepper

    def peak_memory(self) -> float:
        """The most bytes that the solver holds within the budget, as a study reports them."""
        return peak_of(self.traced_memory(), self._meter_memory(self.trial.backend).peak)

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
        return load_problem(self.problem)

    @cached_property
    def _solver(self) -> Solver:
        return load_solver(self.solver)

    def _trial(self, index: int) -> Trial:
        seed, backend = self.seed + index, get_backend(self.backend, self.dtype)
        return prepare(self._problem, self._solver, seed=seed, backend=backend)


def objective_after(trial: Trial, iterations: int) -> float:
    """The objective after that many iterations; infinite at an infeasible point."""
    with closing(trial.after(iterations)) as stepper:
        return _feasible_objective(stepper)


def iterations_to_target(trial: Trial, target: float, budget: int, stride: int = 1) -> int:
    """The first iteration at the target. A black box is bisected, so it must not go uphill."""
    with closing(trial.begin()) as stepper:
        if not _advance_to_target(stepper, target, budget, stride):
            raise TargetMissed(
                f"{trial.solver.name} is above {target:g} after {stepper.iteration} iterations"
            )
    return stepper.iteration


def _advance_to_target(stepper: Stepper, target: float, budget: int, stride: int) -> bool:
    """Leave the stepper at the target, or return False at the end of the budget."""

    def reaches(iteration: int) -> bool:
        stepper.advance(iteration)
        return _feasible_objective(stepper) <= target

    missed, tried = 0, min(stride, budget)
    while not reaches(tried):
        if tried >= budget or stepper.finished:
            return False
        step = tried if stepper.trial.solver.is_black_box else stride
        missed, tried = tried, min(tried + step, budget)
    while tried - missed > stride:
        middle = (missed + tried) // 2
        missed, tried = (missed, middle) if reaches(middle) else (middle, tried)
    if stepper.trial.solver.is_black_box and stepper.iteration != tried:
        stepper.advance(tried)
    return True


def _judge(stepper: Stepper) -> dict[str, float]:
    trial = stepper.trial
    point = host_point(stepper.point, trial.start, trial.backend)
    return judge_iterate(trial.problem, point, trial.backend)[1]


def _feasible_objective(stepper: Stepper) -> float:
    measures = _judge(stepper)
    return measures["objective"] if measures["infeasibility"] <= FEASIBLE else math.inf
