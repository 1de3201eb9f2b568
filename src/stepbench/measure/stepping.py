"""Move one run forward on its own clock."""

from __future__ import annotations

import copy
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from time import perf_counter
from types import FunctionType
from typing import Any

import numpy as np
from numpy.random import Generator

from stepbench.core.backend import Backend
from stepbench.core.bridge import Bridge, Deferred
from stepbench.core.errors import Unsupported
from stepbench.core.points import Point, arrays_of, map_point
from stepbench.core.solvers import Solver
from stepbench.core.visits import Visits
from stepbench.measure.counting import Guard, Work, lacks
from stepbench.measure.helpers import Helpers
from stepbench.measure.meter import Meter, awaited
from stepbench.measure.own_columns import Metrics
from stepbench.measure.tensor_memory import jax_arrays, with_tensors
from stepbench.measure.user_state import UserState
from stepbench.protocols.problem import Problem

#: The audit event that is raised whenever a solver starts over.
FRESH_START = "stepbench.fresh_start"
_STREAMS = ("start", "sampler", "solver")
# Tracing slows a solver down, so it is done apart, in a short replay.
_TRACED_ITERATIONS = 5


def random_stream(seed: int, purpose: str) -> Generator:
    """One of a seed's independent streams: `start`, `sampler` or `solver`."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[_STREAMS.index(purpose)]))


@dataclass(frozen=True)
class Trial:
    """Everything that decides a run's iterates."""

    problem: Problem
    solver: Solver
    start: Point
    seed: int
    backend: Backend
    #: Whether it has a process to itself, whose memory and children are then the run's.
    is_isolated: bool = False
    #: The user's own, which the referee adds to the problem's measures.
    metrics: Metrics = field(default_factory=dict)

    @cached_property
    def helpers(self) -> Helpers:
        return Helpers(self.is_isolated)

    @cached_property
    def function(self) -> Callable[..., Any]:
        """The solver's; of a bridge, a copy that keeps what it compiles for this trial."""
        function = self.solver.function
        return copy.copy(function) if isinstance(function, Bridge) else function

    def begin(self) -> Stepper:
        """Fresh state at iteration 0, sharing nothing with any run that was closed."""
        return BlackBoxStepper(self) if self.solver.is_black_box else GeneratorStepper(self)

    def after(self, iterations: int) -> Stepper:
        """A fresh run, taken that far."""
        stepper = self.begin()
        stepper.advance(iterations)
        return stepper

    @property
    def least_iterations(self) -> int:
        """The shortest advance that the solver can make: an epoch, if it works in those."""
        return self.problem.epoch if self.solver.in_epochs else 1

    @property
    def epoch(self) -> int | None:
        """The solver's iterations in an epoch; None if it samples a finite sum and does not say."""
        declared = self.solver.declaration.epoch
        if self.problem.epoch == 1 or self.solver.in_epochs or declared == "components":
            return self.problem.epoch
        if callable(declared):
            return max(1, int(declared(self.problem, self.solver.settings)))
        return declared

    def require_fit(self) -> None:
        """Skip the run unless the problem offers what the solver declares that it needs."""
        problem: Any = self.problem
        needs, models, *_ = self.solver.declaration
        if models and "model" in problem.withheld():
            raise lacks(problem, "model")
        if models and not (problem.offers("model") and problem.model in models):
            raise Unsupported(f"fits only {' and '.join(models)}, not {problem.name}")
        for name in needs:
            if not problem.offers(name):
                raise lacks(problem, name)
        if problem.nonsmooth and (needs or models) and "prox" not in needs:
            raise Unsupported(
                f"would ignore the nonsmooth part of {problem.name}: `prox` is not among its needs"
            )

    def visits(self) -> Visits:
        """The visits that this seed makes on a finite sum, from the first."""
        sampled: Any = self.problem
        return Visits(sampled.sampler.stream(random_stream(self.seed, "sampler")))

    @np.errstate(all="ignore")
    def warm_up(self, iterations: float = math.inf) -> None:
        """Compile and import on throwaway state; the real run reports any failure."""
        # Some kernels are first reached in the second iteration.
        with suppress(Exception, SystemExit), closing(self.begin()) as stepper:
            stepper.advance(int(min(iterations, self.least_iterations)))
            if not self.solver.is_black_box:
                stepper.advance(int(min(iterations, 2)))

    @np.errstate(all="ignore")
    def early_peak_memory(self, iterations: int) -> float:
        """The most bytes traced over the set-up and the first iterations, beyond the data.

        NaN if the solver holds arrays of JAX, which cannot be traced.
        """
        stop = min(iterations, max(_TRACED_ITERATIONS, self.least_iterations))
        with suppress(Exception, SystemExit), closing(self.begin()) as stepper:
            before, peak = jax_arrays(), with_tensors(partial(stepper.traced_peak, stop))
            return math.nan if jax_arrays().keys() - before.keys() else float(peak)
        return math.nan


class Stepper(ABC):
    """The state of a run. `point` is the solver's own object: copy what you keep."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.iteration = 0
        self.finished = False
        #: On a finite sum: the work so far in visits' worth, and the amount that ends the run.
        self.spent, self.allowance = 0.0, math.inf
        self.has_spent_allowance = False
        self._pass = trial.problem.epoch
        self.state = UserState(trial.solver, trial.problem)
        self.meter = Meter(trial.helpers, trial.backend, self.state, trial.seed)
        self._reset()

    @property
    def point(self) -> Point:
        offered = self._offered
        return offered.make() if isinstance(offered, Deferred) else offered

    @point.setter
    def point(self, point: Point) -> None:
        self._offered = point

    @property
    def seconds(self) -> float:
        return self.meter.clock.reading.seconds

    @property
    def epoch(self) -> int | None:
        """The trial's, until the solver draws visits, each of which is then an iteration."""
        declared, is_black_box = self.trial.epoch, self.trial.solver.is_black_box
        draws = self.work.calls["visits"] and not (is_black_box and declared)
        return self._pass if draws else declared

    def advance(self, iteration: int, seconds: float = math.inf) -> None:
        """Run up to that iteration, or until the solver's clock passes `seconds`."""
        if self._get_ready(iteration):
            with self.meter.running():
                self._move(iteration, seconds - self.seconds)

    def traced_peak(self, iteration: int) -> int:
        """Advance with no meter, and give the most bytes that the backend traces meanwhile."""
        if not self._get_ready(iteration):
            return 0
        for name in self.trial.problem.offered:  # or our counting wrappers would be the solver's
            if isinstance(getattr(type(self.private), name, None), FunctionType):
                getattr(self.problem, name)
        with self.meter.random.active():
            return self.trial.backend.peak_memory(partial(self._move, iteration, math.inf))

    def close(self, *, keep_logs: bool = False) -> None:
        """End the run, and leave nothing of it for the next."""
        self.state.restore(keep_logs=keep_logs)

    def _reset(self) -> None:
        sys.audit(FRESH_START)
        trial = self.trial
        self.work, self.private = Work(trial.problem.kinds), trial.problem.on(trial.backend)
        seals = not trial.solver.declaration.in_place and trial.backend.name != "numpy"
        self.problem = Guard(trial.problem, self.private, self.work, self._supply(), seals).view()
        self._offered = map_point(trial.backend.asarray, trial.start)
        self._native = type(arrays_of(self.point)[0])
        self._charged = 0

    def _wait(self) -> None:
        self._offered = awaited(self._offered, self._native, self.trial.backend)

    def _supply(self) -> dict[str, Any]:
        return self.work.drawing(self.trial.visits()) if self.trial.problem.offers("visit") else {}

    def _charge(self, iterations: int) -> None:
        """Add the latest iterations' work to `spent`. One whose work is unseen is a full pass."""
        total = max(self.work.calls["visits"], self.work.calls["component_gradients"])
        unseen = not total or "component_gradients" in self.work.unknown
        self.spent += total - self._charged or iterations * (self._pass if unseen else 1)
        self._charged = total
        self.finished = self.spent >= self.allowance
        self.has_spent_allowance |= self.finished

    @abstractmethod
    def _get_ready(self, iteration: int) -> bool:
        """Do what is not the solver's work. False if it has nothing to do."""

    @abstractmethod
    def _move(self, iteration: int, seconds: float) -> None:
        """The solver's work up to that iteration, or for about so many more seconds."""


class GeneratorStepper(Stepper):
    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        self._rng = random_stream(trial.seed, "solver")
        self._points: Iterator[Point] | None = None

    def close(self, *, keep_logs: bool = False) -> None:
        points: Any = self._points
        with suppress(Exception, SystemExit):  # so that it lets go of its files and children
            points.close()
        super().close(keep_logs=keep_logs)

    def _get_ready(self, iteration: int) -> bool:
        if self._points is None:
            self.trial.require_fit()
        return self._points is None or iteration > self.iteration

    def _move(self, iteration: int, seconds: float) -> None:
        deadline = perf_counter() + seconds
        try:
            if self._points is None:
                self._points = self._call_solver()
            self._pull(self._points, iteration, deadline)
        finally:
            self._wait()

    def _call_solver(self) -> Iterator[Point]:
        solver = self.trial.solver
        points: Any = self.trial.function(self.problem, self.point, self._rng, **solver.options)
        if not isinstance(points, Iterator):
            raise TypeError(
                f"expected a generator function that yields a point after each iteration, but "
                f"{solver.method} returned {type(points).__name__}; "
                "wrap a function that returns its answer in stepbench.black_box"
            )
        return points

    def _pull(self, points: Iterator[Point], stop: int, deadline: float) -> None:
        """A yield counts as the visits that were drawn for it, and at least as one iteration."""
        calls = self.work.calls
        drawn = calls["visits"]
        self.work.horizon = drawn + int(min(stop - self.iteration, self.allowance - self.spent))
        metered, is_timed = self.allowance < math.inf, deadline < math.inf
        while self.iteration < stop:
            try:
                self._offered = next(points)
            except StopIteration:
                self.finished = True
                return
            if calls["visits"] == drawn and self.work.batch > 1:
                raise TypeError("yield once for each batch from visits(), or draw with visit()")
            self.iteration += calls["visits"] - drawn or 1
            drawn = calls["visits"]
            if metered:
                self._charge(1)
            if is_timed:
                self._wait()
            if self.finished or (is_timed and perf_counter() >= deadline):
                return


class BlackBoxStepper(Stepper):
    """Restarts for each checkpoint: calling a fit in slices would charge it for our harness."""

    def _get_ready(self, iteration: int) -> bool:
        if iteration - iteration % self.trial.least_iterations == self.iteration:
            return False
        self.trial.require_fit()
        if self.iteration:
            self.state.restore()
            self._reset()
            self.meter.restart()
        return True

    def _move(self, iteration: int, seconds: float) -> None:
        trial, unit = self.trial, self.trial.least_iterations
        self.work.horizon = (count := iteration // unit) * unit
        fit, options = trial.solver.function, trial.solver.options
        point = fit(self.problem, self.point, count, trial.seed, **options)
        self._offered = point
        self._wait()
        self.iteration, self.spent = count * unit, 0.0
        self._charge(self.iteration)
