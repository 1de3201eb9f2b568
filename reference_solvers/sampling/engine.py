"""Apply a rule to a finite sum, with the fastest engine that fits the problem."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from stepbench.backend import compiled_on_host
from stepbench.errors import Unsupported
from stepbench.points import Array, Point, arrays_of
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum
from stepbench.reference_solvers.sampling.array_engines import GradientEngine, SurrogateEngine
from stepbench.reference_solvers.sampling.linear_engine import LinearEngine
from stepbench.reference_solvers.sampling.rule import Rule, Step

#: 8 GB in float64.
MOST_TABLE_ENTRIES = 10**9


class Engine(Protocol):
    #: Whether it is fast enough to take all visits up to a checkpoint at once.
    takes_batches: bool

    def advance(self, visits: Array, steps: Step) -> Point:
        """Take one step per visit, and return the point."""


def follow(rule: Rule, problem: FiniteSum, x: Point) -> Points:
    """The rule's iterates. A table is first filled at the start, for M component gradients."""
    count = problem.components
    engine = _choose_engine(rule, problem, x)
    if rule.table:
        engine.advance(np.arange(count), _spread(Step(rho=np.inf), count))
    staleness = _staleness(count) if rule.uses_staleness else lambda visits: None
    taken = 0
    while True:
        visits = problem.visits() if engine.takes_batches else np.array([problem.visit()])
        numbers = np.arange(taken + 1.0, taken + 1.0 + len(visits))
        taken += len(visits)
        yield engine.advance(
            visits, _spread(rule.schedule(numbers, staleness(visits)), len(visits))
        )


def _choose_engine(rule: Rule, problem: Any, x: Point) -> Engine:
    compiled = hasattr(problem, "run_loop")
    if rule.table and (rule.curvature or not compiled or problem.nonconvex):
        entries = problem.components * sum(array.size for array in arrays_of(x))
        if entries > MOST_TABLE_ENTRIES:
            raise Unsupported(
                f"needs a table of {entries:,} entries; the limit is {MOST_TABLE_ENTRIES:,}"
            )
    if compiled:
        return LinearEngine(rule, problem, x)
    if rule.variational and hasattr(problem, "component_surrogate"):
        return SurrogateEngine(rule, problem, x)
    return GradientEngine(rule, problem, x)


def _spread(step: Step, count: int) -> Step:
    return Step(*(np.full(count, setting, np.float64) for setting in step))


def _staleness(components: int) -> Callable[[Array], Array]:
    """A function that takes the next visits, and gives the staleness after each."""
    # A ring of the components in the order of their last visits, closed by one more entry.
    ring = np.arange(components + 1)
    older, newer, seen = np.roll(ring, 1), np.roll(ring, -1), np.zeros(components + 1, np.int64)
    return lambda visits: compiled_on_host(_ages)(visits, older, newer, seen)


def _ages(visits: Array, older: Array, newer: Array, seen: Array) -> Array:
    ages, end = np.empty(len(visits)), len(seen) - 1
    for step, v in enumerate(visits):
        newer[older[v]], older[newer[v]] = newer[v], older[v]
        older[v], newer[v] = older[end], end
        newer[older[end]] = v
        older[end] = v
        seen[v] = seen[end] = seen[end] + 1
        ages[step] = seen[end] - seen[newer[end]]
    return ages
