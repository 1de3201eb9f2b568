"""When a run stops, and where it is measured."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from stepbench.core.options import checked
from stepbench.options import Natural, NonNegative, Positive
from stepbench.protocols.problem import Problem

#: On the grid that all runs share.
CHECKPOINTS_PER_DECADE = 20
#: With the checkpoints `between` those, a cost read from a trace is late by at most this share.
RESOLUTION = 0.05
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

    @property
    def is_default(self) -> bool:
        """The problem's budget applies only where none of either kind was given."""
        return self.iterations is self.seconds is None

    def iteration_limit(self, problem: Problem, epoch: int | None) -> int:
        """On a finite sum the default is a number of epochs, of `epoch` iterations each.

        Where that is unknown, it is the most that can fit: one iteration for each visit.
        """
        if self.is_default:
            return max(1, problem.iterations * (epoch or problem.epoch) // problem.epoch)
        return _MOST_ITERATIONS if self.iterations is None else self.iterations

    @property
    def time_limit(self) -> float:
        return math.inf if self.seconds is None else self.seconds


def checkpoints(last: int, epoch: int = 1) -> Iterator[int]:
    """Geometrically spaced iterations, the same for every run, and then `last`.

    After the first epoch they all fall in the middle of one. Under reshuffling the error depends
    on the place within an epoch, and is untypically small at its end; a mix of places would pass
    for noise in a fitted rate.
    """
    iteration = 0
    while iteration < last:
        yield (iteration := min(next_checkpoint(iteration, epoch), last))


def between(first: int, last: int) -> Iterator[int]:
    """The fewest iterations between two checkpoints that bring them to the `RESOLUTION`."""
    while (first := int((first + 1) * (1 + RESOLUTION))) < last:
        yield first


def next_checkpoint(iteration: int, epoch: int = 1) -> int:
    """The first of the `checkpoints` after that iteration."""
    if (within_first := _next_geometric(iteration)) < epoch:
        return within_first
    return _next_geometric((iteration - epoch // 2) // epoch) * epoch + epoch // 2


def _next_geometric(value: int) -> int:
    least = int(CHECKPOINTS_PER_DECADE * math.log10(max(value, 1)))
    rounded = (round(10 ** (exponent / CHECKPOINTS_PER_DECADE)) for exponent in count(least))
    return next(candidate for candidate in rounded if candidate > value)
