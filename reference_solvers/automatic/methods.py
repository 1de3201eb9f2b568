"""The methods that `auto` runs in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.random import Generator

from stepbench.core.points import Point
from stepbench.protocols.problem import Points

Run: TypeAlias = Callable[[Any, Point, Generator], Points]
#: With the name that the run's message gives.
Method: TypeAlias = tuple[str, Run]


@dataclass(frozen=True)
class Finite:
    """A method that ends by itself, so that no passes are spent on watching its objective."""

    run: Run

    def __call__(self, problem: Any, x: Point, rng: Generator) -> Points:
        return self.run(problem, x, rng)
