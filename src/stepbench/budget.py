"""When a run stops, and where it is measured."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from stepbench.options import Natural, NonNegative, Positive, checked
from stepbench.protocols.problem import Problem

#: A cost read from a trace is late by at most 10**(1/20) - 1, or 12%, plus rounding.
CHECKPOINTS_PER_DECADE = 20
# Ends a run on a seconds budget even if its solver takes no time.
_MOST_ITERATIONS = 10**15


@dataclass(frozen=True)
class Budget:
    iterations: int | None = None
    seconds: float | None = None
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        vars(self).update(
            iterations=checked("iterations", self.iterations, Natural | None),
            seconds=checked("seconds", self.seconds, Positive | None),
            tolerance=checked("tolerance", self.tolerance, NonNegative),
        )

    def iteration_limit(self, problem: Problem) -> int:
        """The problem's default applies only where no budget of either kind was given."""
        if self.iterations is not None:
            return self.iterations
        return problem.iterations if self.seconds is None else _MOST_ITERATIONS

    @property
    def time_limit(self) -> float:
        return math.inf if self.seconds is None else self.seconds


def checkpoints(last: int) -> Iterator[int]:
    """Geometrically spaced iterations, the same for every run, and then `last`."""
    previous = 0
    for exponent in count():
        if previous == last:
            return
        iteration = min(round(10 ** (exponent / CHECKPOINTS_PER_DECADE)), last)
        if iteration > previous:
            yield iteration
            previous = iteration
