"""Finite sums f = mean of M components, which a solver meets in the order of a sampler."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from numpy.random import Generator

from stepbench.core.device import Device
from stepbench.core.points import Array, Point
from stepbench.protocols.smooth import Smooth


class Sampler(Protocol):
    """An order of visits. It holds no state: each run gets a stream of its own."""

    #: `iid`, `cyclic`, `reshuffle`, `walk` or `metropolis`.
    name: str

    @property
    def hitting_time(self) -> float:
        """The most steps expected from one component to another."""

    @property
    def target_time(self) -> float:
        """The most steps expected from one component to a uniformly drawn one."""

    def stream(self, rng: Generator) -> Iterator[Array]:
        """Endless arrays of visits, which depend on `rng` alone. Their lengths are fixed."""

    def details(self) -> dict[str, Any]:
        """Facts for captions, such as `{"sampler": name}`."""


class FiniteSum(Smooth, Protocol):
    """On a finite sum, an iteration is one visit."""

    components: int
    sampler: Sampler

    @property
    def component_lipschitz(self) -> float:
        """A bound on the Hessian's norm of every component."""

    @property
    def effective_lipschitz(self) -> float:
        """Optional: a smaller bound that rare components may pass, for methods with no table."""

    def visit(self) -> int:
        """Draw the next component. With one seed, every solver sees the same visits."""

    def visits(self) -> Array:
        """Draw the visits up to the next checkpoint, or the first thousands; on the host."""

    def component_gradient(self, x: Point, component: int) -> Point: ...


@dataclass(frozen=True)
class Rows:
    """What a compiled loop can do with the rows a_i of a linear model, however they are stored.

    Each function of a row starts with the arguments (values, columns, starts, i).
    """

    #: (..., x) -> a_i' x
    dot: Callable[..., float]
    #: (..., x) -> (a_i' x, a_i' a_i), in one pass
    dot_and_square: Callable[..., tuple[float, float]]
    #: (..., scale, x, coming): x += scale * a_i, while the row from `look_ahead` loads
    add: Callable[..., None]
    #: (first_rows, v) -> the first row of component v
    first: Callable[..., int]
    #: (values, columns, starts, first_rows, labels, visits, step, len(x)): start to load the row
    #: that a later step needs, and return its index
    look_ahead: Callable[..., int]
    #: (margin, label, parameter) -> the derivative of the row's loss
    derivative: Callable[..., float]
    #: (derivative, another, label) -> a bound on the loss's curvature between those two
    curvature: Callable[..., float]


#: Makes `body(values, columns, starts, first_rows, labels, parameter, active, streams, *state)`.
#: Each row of `active` holds a run to move, and its row of `streams`, which holds the visits.
Loop: TypeAlias = Callable[[Device, Rows], Callable[..., None]]


class LinearSum(FiniteSum, Protocol):
    """Component v is the sum of loss(a_i' x) over its rows, plus a penalty that all share.

    The penalty is ridge |x|^2 / 2 + nonconvex * sum(x^2 / (1 + x^2)). The nonsmooth part is
    l1 * sum(|x|).
    """

    l1: float
    ridge: float
    nonconvex: float
    row_count: int
    is_sparse: bool

    @property
    def mean_component_lipschitz(self) -> float:
        """The mean of the components' own bounds."""

    def lipschitz(self, x: Array) -> float:
        """A bound on the Hessian's norm of the mean, which holds everywhere."""

    def run_loop(
        self, loop: Loop, visits: Array, *state: Any, gradients_per_visit: int = 1
    ) -> None:
        """Run a compiled loop over the visits, each of which counts as so many gradients."""


class DictionarySum(FiniteSum, Protocol):
    """Component v is the best fit of data X_v by D H with H >= 0, where x gives the atoms D."""

    def component_surrogate(self, x: Point, component: int) -> tuple[Array, Array]:
        """(A, B) = (H H', X_v H') for the best H at x, so f_v <= tr(D A D')/2 - tr(D'B) + c."""

    def factor_quadratic(self, x: Point, index: int, A: Array, B: Array) -> tuple[Array, Array]:
        """That surrogate's (G, M) in one factor of x, with the others held fixed."""
