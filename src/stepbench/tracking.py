"""Measure one case exactly, to follow it across commits.

A cost read from a trace has the resolution of its checkpoints. A tracked case pins an absolute
target and takes three passes: one refereed at every iteration, which gives the count; a timed
replay with no referee; and a traced replay for memory.
"""

from dataclasses import dataclass
from functools import cached_property

from stepbench.driver import prepare
from stepbench.referee import FEASIBLE, host_point, judge
from stepbench.stepping import Stepper, Trial


class TargetMissed(Exception):
    """The solver no longer reaches the case's target."""


@dataclass(frozen=True)
class Case:
    """A solver on a problem, with an objective value to reach within `budget` iterations.

    Attributes
    ----------
    stride : the referee looks every that many iterations: an epoch on a finite sum.
    seeds : more than 1 marks a stochastic case, whose counts are compared over seeds.
    timed : the default gate times only these cases, one per kernel.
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

    @property
    def name(self) -> str:
        return f"{self.solver} on {self.problem}"

    @cached_property
    def trial(self) -> Trial:
        trial, _ = prepare(self.problem, self.solver, seed=self.seed, backend=self.backend)
        trial.warm_up()
        return trial

    @cached_property
    def iterations(self) -> int:
        """The first iteration whose point is feasible and at or below the target."""
        return iterations_to_target(self.trial, self.target, self.budget, self.stride)

    def objective_at_budget(self) -> float:
        """The accuracy reached: the objective after the whole budget."""
        return objective_after(self.trial, self.budget)

    def replay(self) -> Stepper:
        """Fresh state, for `advance(case.iterations)` to run with nothing else on the clock."""
        return self.trial.begin()

    def peak_memory(self) -> int:
        """The most bytes that the solver holds on its way to the target, beyond the data."""
        stepper, iterations = self.replay(), self.iterations
        return self.trial.backend.peak_memory(lambda: stepper.advance(iterations))


def objective_after(trial: Trial, iterations: int) -> float:
    """The objective after that many iterations; infinite at an infeasible point."""
    stepper = trial.begin()
    stepper.advance(iterations)
    return _feasible_objective(stepper)


def iterations_to_target(trial: Trial, target: float, budget: int, stride: int = 1) -> int:
    """The first iteration at the target. A black box is bisected, so it must not go uphill."""
    stepper = trial.begin()
    missed, tried = 0, min(stride, budget)
    while True:
        stepper.advance(tried)
        if _feasible_objective(stepper) <= target:
            break
        if tried >= budget or stepper.finished:
            raise TargetMissed(f"{trial.solver.name} is above {target:g} after {tried} iterations")
        step = tried if trial.solver.is_black_box else stride
        missed, tried = tried, min(tried + step, budget)
    while tried - missed > stride:
        stepper.advance(middle := (missed + tried) // 2)
        missed, tried = (
            (missed, middle) if _feasible_objective(stepper) <= target else (middle, tried)
        )
    return tried


def _feasible_objective(stepper: Stepper) -> float:
    trial = stepper.trial
    measures = judge(trial.problem, host_point(stepper.point, trial.start, trial.backend))
    return measures["objective"] if measures["infeasibility"] <= FEASIBLE else float("inf")
