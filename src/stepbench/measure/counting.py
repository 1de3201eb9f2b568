"""Count a solver's work from outside, by kind."""

import math
from collections.abc import Callable
from typing import Any

from stepbench.core.errors import MissingOperation
from stepbench.core.points import Array
from stepbench.core.status import KINDS
from stepbench.core.visits import Visits, VisitsBySeed
from stepbench.protocols import OPERATIONS
from stepbench.protocols.problem import Problem

# Through these a solver can do any amount of work unseen.
_RAW = frozenset({"data", "labels", "measure"})
# Bounds the memory of a batch, and how far a run can overshoot a budget in seconds.
MOST_VISITS = 2**14


class Work:
    """The calls that one run has made so far."""

    def __init__(self) -> None:
        self.calls = dict.fromkeys(KINDS, 0)
        self.saw_raw_data = False
        #: The count of visits at the next checkpoint, which a batch of them must not pass.
        self.horizon = 0
        #: How many visits the solver drew last, at once.
        self.batch = 0

    def counts(self) -> dict[str, float]:
        """Calls by kind; all unknown once the solver has worked on the raw data."""
        return {kind: math.nan if self.saw_raw_data else float(n) for kind, n in self.calls.items()}

    def counting(
        self, operation: Callable[..., Any], kind: str, cost: int = 1
    ) -> Callable[..., Any]:
        calls = self.calls

        def counted(*arguments: Any, **keywords: Any) -> Any:
            calls[kind] += cost
            return operation(*arguments, **keywords)

        return counted


class CountedProblem:
    """The problem as a solver sees it."""

    def __init__(self, problem: Problem, work: Work) -> None:
        self._problem: Any = problem
        self._work = work
        for name, kind in OPERATIONS.items():
            if kind and hasattr(problem, name):
                setattr(self, name, work.counting(getattr(problem, name), kind))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in OPERATIONS and not hasattr(self._problem, name):
            raise MissingOperation(f"needs `{name}`, which {self._problem.name} does not offer")
        value = getattr(self._problem, name)
        self._work.saw_raw_data |= name in _RAW
        return value

    def __repr__(self) -> str:
        return repr(self._problem)


class SampledProblem(CountedProblem):
    """A finite sum as a solver sees it: with this run's stream of visits."""

    def __init__(self, problem: Any, work: Work, visits: Visits | VisitsBySeed) -> None:
        super().__init__(problem, work)
        self._visits = visits
        if hasattr(problem, "gradient"):  # or a method that mixes in full ones would look cheap
            self.gradient: Any = work.counting(
                self.gradient, "component_gradients", problem.components
            )
        if hasattr(problem, "run_loop"):
            self.run_loop = self._run_loop

    def visit(self) -> int:
        self._work.calls["visits"] += 1
        self._work.batch = 1
        return int(self._visits.take(1)[0])

    def visits(self) -> Array:
        calls = self._work.calls
        taken = self._visits.take(min(max(1, self._work.horizon - calls["visits"]), MOST_VISITS))
        calls["visits"] += len(taken)
        self._work.batch = len(taken)
        return taken

    def _run_loop(self, loop: Any, visits: Array, *state: Any) -> None:
        self._work.calls["component_gradients"] += len(visits)
        self._problem.run_loop(loop, visits, *state)
