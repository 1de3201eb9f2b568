"""The methods that `auto` runs in turn."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.protocols.problem import Points

Run: TypeAlias = Callable[[Any, Point, Generator], Points]
#: With the name that the run's message gives.
Method: TypeAlias = tuple[str, Run]


class Finite(NamedTuple):
    """A method that ends by itself, so that no passes are spent on watching its objective."""

    run: Run

    def __call__(self, problem: Any, x: Point, rng: Generator) -> Points:
        return self.run(problem, x, rng)
