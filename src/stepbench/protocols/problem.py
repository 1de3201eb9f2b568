"""What every problem is."""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self, TypeAlias

from numpy.random import Generator

from stepbench.backend import NUMPY, Backend
from stepbench.points import Point

Points: TypeAlias = Iterator[Point]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Problem(ABC):
    """An immutable minimization problem. Subclasses are frozen dataclasses.

    Fields hold the definition. Whatever derives from them is a `cached_property`: each run
    gets its own copy of the fields and none of the caches, so set-up lands on its clock.

    Attributes
    ----------
    iterations : the default budget.
    target : the default gap at which solvers are compared.
    optimum : the optimal value, where it is known.
    """

    name: str = "problem"
    options: Mapping[str, Any] = field(default_factory=dict)
    backend: Backend = NUMPY
    iterations: int = 200
    target: float = 1e-3
    optimum: float | None = None

    @abstractmethod
    def start(self, rng: Generator) -> Point:
        """A feasible starting point, on the host."""

    @abstractmethod
    def measure(self, x: Point) -> dict[str, float]:
        """The referee's view: `objective`, `stationarity`, `infeasibility` and any extras."""

    @property
    def trivial_objective(self) -> float:
        """The value at a stationary point that solves nothing, such as zero factors."""
        return math.inf

    def for_seed(self, seed: int) -> Self:
        """The problem as that seed meets it, such as one fold of a cross-validation."""
        return self

    def variant(self, seed: int) -> int:
        """Seeds of one variant share an objective, and so a reference value."""
        return 0

    def details(self) -> dict[str, Any]:
        """Facts that are stored with each run as JSON, for captions and figures."""
        return {}

    def on(self, backend: Backend) -> Self:
        """A private copy for one run, with its arrays on the backend."""
        private = copy.copy(self)
        state = vars(private)
        state.update({name: backend.copy_in(value) for name, value in state.items()})
        state["backend"] = backend
        return private

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the data, the start and the definition."""
        from stepbench.fingerprints import problem_fingerprint

        return problem_fingerprint(self)

    def __getstate__(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def __repr__(self) -> str:
        return f"<problem {self.name}>"
