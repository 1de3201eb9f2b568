"""What a solver returns if many of its runs can share each launch of its compiled loop."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from stepbench.core.points import Array


@dataclass(frozen=True)
class Batchable:
    """One run's points, as a generator gives them, and the means to make it one of a batch.

    Attributes
    ----------
    together : (problem, starts, settings) -> the points of many runs, a row for each. In a batch,
        `problem.visits()` has a column per seed, and `problem.run_loop` moves every run.
    setting : what the solver's options came to. It does not depend on the seed.
    kind : runs of one `together` and one kind can share a launch.
    entries : how many numbers a run keeps.
    """

    together: Callable[[Any, Array, Sequence[Any]], Iterator[Array]]
    problem: Any
    start: Array
    entries: int
    setting: Any = None
    kind: Hashable = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Array:
        return next(self._alone)[0, :]

    @cached_property
    def _alone(self) -> Iterator[Array]:
        return self.together(self.problem, self.start[None, :], [self.setting])
