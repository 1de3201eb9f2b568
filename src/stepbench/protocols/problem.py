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
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.random import Generator, default_rng

from stepbench.core.backend import NUMPY, Backend
from stepbench.core.errors import InputError, explain
from stepbench.core.points import Point, as_point, inner, map_point, norm
from stepbench.core.status import KINDS
from stepbench.protocols.differences import estimate_lipschitz
from stepbench.protocols.operations import FREE, STANDARD, Operations, declared_by, defines
from stepbench.protocols.overrides import is_renewed, outdated, overrider

Points: TypeAlias = Iterator[Point]
#: As a field's metadata: it only names things, and is no part of the definition.
LABEL = {"stepbench": "label"}
#: As a field's metadata: at its default it changes nothing, and so is no part of the definition.
OPTIONAL = {"stepbench": "optional"}
#: Why a nonsmooth problem withholds a projection, with which a solver would minimize another.
ONLY_PROX = "has a nonsmooth part, which only `prox` takes into account"
#: The one part of a problem's `note` that is about its start.
PROJECTED_START = "the start was infeasible, and was projected"


class Names(NamedTuple):
    """What the user's data calls its samples and its features, where it does."""

    samples: Sequence[str] | None = None
    features: Sequence[str] | None = None


class BlockLabels(NamedTuple):
    """The name of one array of a point, and of the entries along each of its axes."""

    name: str
    rows: Sequence[str] | None = None
    columns: Sequence[str] | None = None


class Unset(int):
    """A default budget that nobody chose, so that a finite sum can get whole epochs instead."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Problem(ABC):
    """A minimization problem. Subclasses are frozen dataclasses.

    Define `start`, `objective` and `gradient`; with constraints, `project` too, or with a nonsmooth
    part, `prox`. Fields hold the definition. Make whatever derives from them a
    `functools.cached_property`: each run gets its own copy of the fields and none of the caches,
    so set-up lands on its clock.

    Parameters
    ----------
    optimum : float, optional
        The optimal value, where it is known.
    target : float
        The default gap at which solvers are compared.
    iterations : int
        The default budget: 200, or on a finite sum 100 epochs of visits.
    note : str
        Something that every run should say, such as that the start was projected.

    Attributes
    ----------
    operations : dict
        Declares attributes beyond the standard ones, each as `counted(...)`, `FREE` or `HIDDEN`.
        It adds to those of the base classes. A solver that touches an undeclared attribute has
        unknown counts.
    better : dict
        For extras of `measure`, "higher" or "lower", as in `{"recovery": "higher"}`. These get a
        column in the overview. Of any other, lower is better. It adds to that of the base classes.
    backend : Backend
        Where this copy's arrays are: `backend.xp` is NumPy or CuPy.
    is_solvers_copy : bool
        False for the referee's copy, which can then do without a solver's kernels.
    measures_on_backend : bool
        Set it in a class whose `measure` also works on a GPU's arrays, and the referee judges
        there. Each subclass says so for itself.

    See Also
    --------
    FiniteSum, BlockProblem, ManifoldProblem

    Examples
    --------
    >>> import numpy as np, stepbench as sb
    >>> class Bowl(sb.Problem):
    ...     def start(self, rng):
    ...         return rng.normal(size=3)
    ...     def objective(self, x):
    ...         return x @ x / 2
    ...     def gradient(self, x):
    ...         return x
    >>> sb.solve(Bowl(optimum=0.0), "pgd", tolerance=1e-6).status
    'converged'
    """

    name: str = "problem"
    family: str = ""
    options: tuple[tuple[str, Any], ...] = ()
    note: str = ""
    names: Names = Names()  # noqa: RUF009  # immutable
    backend: Backend = NUMPY
    is_solvers_copy: bool = False
    iterations: int = Unset(200)
    target: float = 1e-3
    optimum: float | None = None

    operations: ClassVar[Operations] = STANDARD
    better: ClassVar[dict[str, str]] = {}
    #: False if every local minimum is global, so that no point above `optimum` has converged.
    has_spurious_minima: ClassVar[bool] = True
    measures_on_backend: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        """A class that brings a `project` is `constrained`, and one with a `prox` is `nonsmooth`.

        Either may say otherwise.
        """
        super().__init_subclass__()
        cls.measures_on_backend = vars(cls).get("measures_on_backend", False)
        if "nonsmooth" not in next(
            filter({"prox", "nonsmooth"}.intersection, map(vars, cls.mro()))
        ):
            cls.nonsmooth = True  # type: ignore[assignment,method-assign]
        nearest = next(b for b in cls.__mro__ if {"project", "constrained"} & vars(b).keys())
        if "constrained" not in vars(nearest):
            cls.constrained = nearest is not Problem  # type: ignore[attr-defined]
        child, inherited = overrider(cls), cls.lipschitz
        if child and inherited is not Problem.lipschitz and not is_renewed(cls, "lipschitz", child):

            def lipschitz(self: Problem, x: Point) -> float:
                """The inherited bound, unless the new objective is seen to pass it."""
                estimate = Problem.lipschitz(self, x) if defines(self, "gradient") else 0.0
                return estimate if estimate > 2.001 * (bound := inherited(self, x)) else bound

            cls.lipschitz = lipschitz  # type: ignore[method-assign]

    @abstractmethod
    def start(self, rng: Generator) -> Point:
        """A feasible starting point on the host: a float64 array, or `Blocks` of them."""

    def project(self, x: Point) -> Point:
        """The nearest feasible point. By default there are no constraints."""
        return x

    def prox(self, x: Point, step: float) -> Point:
        """The feasible z with the least step * g(z) + |z - x|^2 / 2, for the nonsmooth part g.

        `objective` includes g, and `gradient` and `lipschitz` leave it out. A step of 0 gives the
        nearest feasible point. By default g = 0, and this is `project`.
        """
        return self.project(x)

    @property
    def nonsmooth(self) -> bool:
        """Whether the objective has a part that `gradient` leaves to `prox`."""
        return False

    def lipschitz(self, x: Point) -> float:
        """A bound on the Hessian's norm near x. By default an estimate, from 16 gradients."""
        own: Any = self

        def shifted(step: Point) -> tuple[Point, Point]:
            # At a bound, only one side may be open.
            moves = [self.prox(x + side * step, 0.0) - x for side in (1, -1)]
            move = max(moves, key=lambda move: float(inner(move, move)))
            return move, as_point(own.gradient(x + move))

        return estimate_lipschitz(x, as_point(own.gradient(x)), shifted, self.backend)

    def measure(self, x: Point) -> dict[str, float]:
        """The referee's view: `objective`, `stationarity`, `infeasibility` and any extras."""
        own: Any = self
        return {
            "objective": own.objective(x),
            "stationarity": self._stationarity(x),
            "infeasibility": self._infeasibility(x),
        }

    def _infeasibility(self, x: Point) -> float:
        inside = as_point(self.prox(x, 0.0))
        return norm(x - inside) / (max(norm(x), norm(inside)) or 1.0)

    def _stationarity(self, x: Point) -> float:
        """The gradient mapping's norm, with one L whatever the solver: that at the first start."""
        own: Any = self
        if self.offers("riemannian_gradient") and "retract" not in self._outdated:
            return norm(own.riemannian_gradient(x))
        if defines(self, "retract") or not self.offers("gradient"):
            return math.nan
        gradient = as_point(own.gradient(x))
        if own.constrained or self.nonsmooth:
            L = self._reference_lipschitz
            trial = x - gradient / L
            # Written so, the mapping is exactly the gradient where no constraint acts.
            gradient = gradient + L * (trial - self.prox(trial, 1 / L))
        return norm(gradient)

    @cached_property
    def _reference_lipschitz(self) -> float:
        if self._host is not self:
            return self._host._reference_lipschitz
        return float(self.lipschitz(as_point(self.start(default_rng(0)))))

    @cached_property
    def _original(self) -> Self | None:
        return None

    @property
    def _host(self) -> Self:
        """Itself, or what a referee's copy was made from: that has the starts and the test set."""
        return self if self._original is None else self._original

    def verdict(self, x: Point) -> dict[str, float]:
        """`measure`, held to the `objective` and `project` of a subclass that overrides them."""
        own: Any = self
        measures, is_outdated = self.measure(x), "measure" in self._outdated
        if is_outdated:
            measures["infeasibility"] = max(measures["infeasibility"], self._infeasibility(x))
        if self._outdated or overrider(type(self)):
            value = own.objective(x)
            if is_outdated or not math.isclose(value, measures["objective"]):
                measures |= {"objective": value, "stationarity": self._stationarity(x)}
        return measures

    def remark(self, text: str) -> None:
        """For a solver: add to its run's message, such as which method it has turned to."""
        if self.is_solvers_copy and text not in self.note.split("; "):
            vars(self)["note"] = f"{self.note}; {text}" if self.note else text

    def log(self, /, **values: float) -> None:
        """For a solver: its own numbers, each a trace column that holds its latest value."""
        if self.is_solvers_copy:
            vars(self).setdefault("_logged", {}).update(values)

    def offers(self, name: str) -> bool:
        """Whether a solver may use that declared operation."""
        return name in self.offered

    @cached_property
    def offered(self) -> Operations:
        """The declared operations that it defines, and that solvers may use."""
        absent = self.withheld().keys()
        offered = {
            name: operation
            for name, operation in declared_by(type(self)).items()
            if defines(self, name) and not operation.hidden and name not in absent
        }
        if {"sampler", "components"} <= offered.keys():
            offered |= dict.fromkeys(["visit", "visits"], FREE)
            # A full gradient costs every component's, or a method that mixes them would look cheap.
            for name in offered.keys() & {"gradient", "value_and_gradient"}:
                each = declared_by(type(self))["component_gradient"].counts.items()
                size: int = self.components  # type: ignore[attr-defined]
                costs = {kind: size * cost for kind, cost in each if not callable(cost)}
                full = offered[name]
                offered[name] = dataclasses.replace(full, counts={**costs, **full.counts})
        return offered

    def withheld(self) -> dict[str, str]:
        """The operations that the class has but this instance does not offer, each with why."""
        reasons = {
            name: f"inherits it from a class with another `{method}`"
            for name, method in self._outdated.items()
        }
        if self.nonsmooth:
            reasons["project"] = ONLY_PROX
        elif defines(self, "retract") and type(self).project is Problem.project:
            reasons["project"] = reasons["prox"] = "does not offer it"
        return reasons

    @cached_property
    def _outdated(self) -> dict[str, str]:
        return outdated(self)

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of call that a run on it counts: the standard ones, then its own."""
        declared = declared_by(type(self)).values()
        return tuple(
            dict.fromkeys([*KINDS, *(kind for entry in declared for kind in entry.counts)])
        )

    @property
    def epoch(self) -> int:
        """The visits in an epoch of a finite sum; 1 for any other problem."""
        own: Any = self
        return own.components if self.offers("visit") else 1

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

    def for_referee(self, backend: Backend) -> Self:
        """What judges a run on that backend: in float64, and on arrays that no solver gets."""
        if backend.name == "numpy" or not self.measures_on_backend:
            return self
        return self._as_referee(self.on(type(backend)("float64")))

    def _as_referee(self, other: Self, **changes: Any) -> Self:
        known = {"_original": self, "_outdated": self._outdated, "is_solvers_copy": False}
        return other.changed(**known | changes)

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


def data_size(problem: Problem) -> int:
    """The stored entries of its `data`, if it has any."""
    size = getattr(getattr(problem, "data", None), "size", 0)
    return size if isinstance(size, int) else 0  # a tensor's is a method


def _is_default(problem: Problem, entry: dataclasses.Field[Any]) -> bool:
    value = getattr(problem, entry.name)
    return type(value) is type(entry.default) and value == entry.default


def problem_fingerprint(problem: Problem) -> str:
    """A digest of the problem's fields and of how it judges its start and one other point.

    Behaviour stands in for the source, so that a faster gradient is still the same problem.
    """
    from stepbench.core.fingerprints import code_fingerprint

    skipped = {entry.name for entry in dataclasses.fields(Problem)}
    for entry in dataclasses.fields(problem):
        if entry.metadata == LABEL or (entry.metadata == OPTIONAL and _is_default(problem, entry)):
            skipped.add(entry.name)
    skipped -= {"names"} if any(problem.names) else set()  # saved points carry them
    definition = {key: value for key, value in problem.__getstate__().items() if key not in skipped}
    verdicts = []
    with np.errstate(all="ignore"):
        try:
            start = as_point(problem.start(np.random.default_rng(0)))
            verdicts.append(problem.verdict(start))
        except Exception as error:
            raise InputError(f"{problem.name} fails at its start: {explain(error)}") from error
        with suppress(Exception):  # this point may lie outside the objective's domain
            verdicts.append(problem.verdict(map_point(lambda a: -0.75 * a, start)))
    values = [f"{found['objective']:.7e} {found['infeasibility'] < 1e-6}" for found in verdicts]
    optimum = None if problem.optimum is None else f"{problem.optimum:.7e}"
    # Our own classes change with each release, while the problems that they pose do not.
    own_class = None if type(problem).__module__.startswith("stepbench.") else type(problem)
    parts = [sorted(definition.items()), values, optimum, own_class]
    return code_fingerprint(parts, libraries=False)
