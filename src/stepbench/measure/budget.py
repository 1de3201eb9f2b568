"""When a run stops, and where it is measured."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count, groupby, takewhile

from stepbench.core.options import checked
from stepbench.options import Natural, NonNegative, Positive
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

    def iteration_limit(self, problem: Problem, epoch: int = 1) -> int:
        """The problem's default applies only where no budget of either kind was given.

        On a finite sum it is a number of epochs, and a solver that does not sample, whose
        `epoch` is 1, gets an iteration for each.
        """
        if self.iterations is not None:
            return self.iterations
        if self.seconds is not None:
            return _MOST_ITERATIONS
        return max(1, problem.iterations * epoch // getattr(problem, "components", 1))

    @property
    def time_limit(self) -> float:
        return math.inf if self.seconds is None else self.seconds


def checkpoints(last: int, epoch: int = 1) -> Iterator[int]:
    """Geometrically spaced iterations, the same for every run, and then `last`.

    After the first epoch they all fall in the middle of one. Under reshuffling the error depends
    on the place within an epoch, and is untypically small at its end; a mix of places would pass
    for noise in a fitted rate.
    """
    within_first = takewhile(lambda iteration: iteration < epoch, _geometric())
    schedule = chain(within_first, (epochs * epoch + epoch // 2 for epochs in _geometric()))
    yield from takewhile(lambda iteration: iteration < last, schedule)
    if last:
        yield last


def _geometric() -> Iterator[int]:
    rounded = (round(10 ** (exponent / CHECKPOINTS_PER_DECADE)) for exponent in count())
    return (value for value, _ in groupby(rounded))
