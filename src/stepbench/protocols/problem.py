"""What every problem is."""

from __future__ import annotations

import copy
import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.random import Generator, default_rng

from stepbench.core.backend import NUMPY, Backend
from stepbench.core.errors import InputError, explain
from stepbench.core.options import is_ours
from stepbench.core.points import Point, map_point, norm
from stepbench.core.status import KINDS

Points: TypeAlias = Iterator[Point]


class Names(NamedTuple):
    """What the user's data calls its samples and its features, where it does."""

    samples: Sequence[str] | None = None
    features: Sequence[str] | None = None


class BlockLabels(NamedTuple):
    """The name of one array of a point, and of the entries along each of its axes."""

    name: str
    rows: Sequence[str] | None = None
    columns: Sequence[str] | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Problem(ABC):
    """An immutable minimization problem. Subclasses are frozen dataclasses.

    Fields hold the definition. Whatever derives from them is a `cached_property`: each run
    gets its own copy of the fields and none of the caches, so set-up lands on its clock.

    Attributes
    ----------
    note : something that every run should say, such as that the start was projected.
    is_solvers_copy : false for the referee's, which can then do without a solver's kernels.
    iterations : the default budget.
    target : the default gap at which solvers are compared.
    optimum : the optimal value, where it is known.
    """

    name: str = "problem"
    options: tuple[tuple[str, Any], ...] = ()
    note: str = ""
    names: Names = Names()  # noqa: RUF009  # immutable
    backend: Backend = NUMPY
    is_solvers_copy: bool = False
    iterations: int = 200
    target: float = 1e-3
    optimum: float | None = None

    @abstractmethod
    def start(self, rng: Generator) -> Point:
        """A feasible starting point, on the host."""

    def measure(self, x: Point) -> dict[str, float]:
        """The referee's view: `objective`, `stationarity`, `infeasibility` and any extras.

        This default needs `objective` and `gradient`. With `project`, stationarity is the
        gradient mapping, for one L whatever the solver: `lipschitz` at the first start, or 1.
        """
        smooth: Any = self
        gradient, outside = smooth.gradient(x), 0.0
        if hasattr(smooth, "project"):
            L = self._reference_lipschitz
            inside, trial = smooth.project(x), x - gradient / L
            # Written so, the mapping is exactly the gradient where no constraint acts.
            gradient = gradient + L * (trial - smooth.project(trial))
            outside = norm(x - inside) / (max(norm(x), norm(inside)) or 1.0)
        value = smooth.objective(x)
        return {"objective": value, "stationarity": norm(gradient), "infeasibility": outside}

    @cached_property
    def _reference_lipschitz(self) -> float:
        bound = getattr(self, "lipschitz", None)
        return float(bound(self.start(default_rng(0)))) if bound else 1.0

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of call that a run on it counts."""
        return KINDS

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

    def block_labels(self) -> Sequence[BlockLabels]:
        """How a saved point is labelled: one entry per array, or none."""
        return ()

    def on(self, backend: Backend) -> Self:
        """A private copy for one run, with its arrays on the backend."""
        state = {name: backend.copy_in(value) for name, value in self.__getstate__().items()}
        return self.changed(**state | {"backend": backend, "is_solvers_copy": True})

    def changed(self, **changes: Any) -> Self:
        """A shallow copy with some attributes replaced, and no caches."""
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the data, the start and the definition."""
        return problem_fingerprint(self)

    def __getstate__(self) -> dict[str, Any]:
        """Copies, pickles and fingerprints leave the caches out."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    def __repr__(self) -> str:
        return f"<problem {self.name}>"


def problem_fingerprint(problem: Problem) -> str:
    """A digest of the problem's fields and of how it judges its start and one other point.

    Behaviour stands in for the source, so that a faster gradient is still the same problem.
    """
    from stepbench.core.fingerprints import code_fingerprint

    skipped = {entry.name for entry in dataclasses.fields(Problem)}
    skipped -= {"names"} if any(problem.names) else set()  # saved points carry them
    definition = {key: value for key, value in problem.__getstate__().items() if key not in skipped}
    verdicts = []
    with np.errstate(all="ignore"):
        try:
            start = problem.start(np.random.default_rng(0))
            verdicts.append(problem.measure(start))
        except Exception as error:
            raise InputError(f"{problem.name} fails at its start: {explain(error)}") from error
        with suppress(Exception):  # this point may lie outside the objective's domain
            verdicts.append(problem.measure(map_point(lambda a: -0.75 * a, start)))
    values = [f"{found['objective']:.7e} {found['infeasibility'] < 1e-6}" for found in verdicts]
    optimum = None if problem.optimum is None else f"{problem.optimum:.7e}"
    own_class = None if is_ours(type(problem)) else type(problem)
    parts = [sorted(definition.items()), values, optimum, own_class]
    return code_fingerprint(parts, libraries=False)
