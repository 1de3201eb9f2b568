"""Apply a rule to a finite sum, with the fastest engine that fits the problem."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from stepbench.core.backend import compiled_on_host
from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, Point, arrays_of
from stepbench.core.visits import as_streams
from stepbench.protocols.batches import Batchable
from stepbench.protocols.problem import Points
from stepbench.protocols.sampling import FiniteSum, LinearSum
from stepbench.reference_solvers.sampling.array_engines import GradientEngine, SurrogateEngine
from stepbench.reference_solvers.sampling.linear_engine import Form, LinearEngine
from stepbench.reference_solvers.sampling.rule import Rule

#: 8 GB in float64.
MOST_TABLE_ENTRIES = 10**9


class Engine(Protocol):
    #: Whether it is fast enough to take all visits up to a checkpoint at once.
    takes_many: bool

    def fill(self) -> None:
        """Fill the table at the start, for M component gradients."""

    def advance(self, visits: Array, taken: int, ages: Array) -> Point:
        """Take a step per visit, after `taken` others. `ages` holds D_n, if a rule needs it."""


def follow(rule: Rule, problem: Any, x: Point) -> Points:
    """The rule's iterates."""
    table = problem.components * sum(array.size for array in arrays_of(x))
    if hasattr(problem, "run_loop"):
        form = Form.of(rule, problem)
        entries = _checked(table * form.keeps_points) + problem.row_count + 3 * x.size
        entries += 3 * problem.components * bool(rule.staleness)
        return Batchable(_follow_together, problem, x, entries, rule, form)
    _checked(table * (rule.means == "table"))
    exact = rule.variational and hasattr(problem, "component_surrogate")
    engine = (SurrogateEngine if exact else GradientEngine)(rule, problem, x)
    return _points(engine, problem, [rule])


def _checked(entries: int) -> int:
    if entries > MOST_TABLE_ENTRIES:
        raise Unsupported(
            f"needs a table of {entries:,} entries; the limit is {MOST_TABLE_ENTRIES:,}"
        )
    return entries


def _follow_together(problem: LinearSum, starts: Array, rules: Sequence[Rule]) -> Points:
    return _points(LinearEngine(rules, problem, starts), problem, rules)


def _points(engine: Engine, problem: FiniteSum, rules: Sequence[Rule]) -> Points:
    if rules[0].means == "table":
        engine.fill()
    aging = any(rule.staleness for rule in rules)
    staleness = _staleness(problem.components) if aging else lambda visits: None
    taken = 0
    while True:
        visits = problem.visits() if engine.takes_many else np.array([problem.visit()])
        yield engine.advance(visits, taken, staleness(visits))
        taken += len(visits)


def _staleness(components: int) -> Callable[[Array], Array]:
    """A function that takes the next visits, and gives D_n after each, with a row per seed."""
    rings: list[Array] = []

    def ages(visits: Array) -> Array:
        streams = as_streams(visits)
        if not rings:
            # The components in the order of their last visits, closed by one more entry.
            ring = np.tile(np.arange(components + 1), (len(streams), 1))
            rings.extend([np.roll(ring, 1, axis=1), np.roll(ring, -1, axis=1), 0 * ring])
        return compiled_on_host(_ages)(streams, *rings)

    return ages


def _ages(streams: Array, all_older: Array, all_newer: Array, all_seen: Array) -> Array:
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
