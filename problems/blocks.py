"""What every block problem has."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from array_api_compat import array_namespace

from stepbench.core.points import Array, Blocks
from stepbench.kernels.projections import project_box
from stepbench.protocols.blocks import Bounds
from stepbench.protocols.operations import HIDDEN
from stepbench.protocols.problem import Problem


@dataclass(frozen=True, eq=False)
class Block:
    """A problem in one of its blocks, with the others held fixed.

    Parameters
    ----------
    gradient : callable
        From a value of the block to the objective's gradient in it.
    lipschitz : float
        A positive bound on the norm of the block's Hessian.
    bounds : (float or None, float or None)
        The least and the greatest value of any entry; None is no limit.

    Examples
    --------
    >>> import numpy as np, stepbench as sb
    >>> block = sb.Block(lambda u: 2 * u, lipschitz=2.0, bounds=(0, None))
    >>> block.project(np.array([-1.0, 1.0]))
    array([0., 1.])
    """

    gradient: Callable[[Array], Array]
    lipschitz: float
    bounds: Bounds = (None, None)

    def __init_subclass__(cls) -> None:
        """With a `project` of its own, the set is no longer the box of `bounds`."""
        if "project" in vars(cls):
            cls.operations = {"bounds": HIDDEN, **vars(cls).get("operations", {})}  # type: ignore[attr-defined]

    def project(self, block: Array) -> Array:
        """The nearest value within the bounds."""
        return project_box(array_namespace(block), block, *self.bounds)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BlockProblem(Problem):
    """A problem whose point is `Blocks`, each with constraints of its own.

    Define `start`, `objective` and `block`. The joint `gradient` and `project` follow.

    Parameters
    ----------
    optimum, target, iterations, note
        As for `Problem`.

    Examples
    --------
    >>> import numpy as np, stepbench as sb
    >>> class Product(sb.BlockProblem):  # (u v - 6)^2 / 2
    ...     def start(self, rng):
    ...         return sb.Blocks([np.ones(1), np.ones(1)])
    ...     def objective(self, x):
    ...         return np.sum((x[0] * x[1] - 6) ** 2) / 2
    ...     def block(self, x, index):
    ...         other = x[1 - index]
    ...         return sb.Block(lambda u: (u * other - 6) * other, other @ other)
    >>> sb.solve(Product(), "adaptive-bcd", iterations=1).point
    (array([6.]), array([1.]))
    """

    @abstractmethod
    def objective(self, x: Blocks) -> float:
        """The value at x."""

    @abstractmethod
    def block(self, x: Blocks, index: int) -> Any:
        """The `Block` at that index. Do here, once, whatever depends only on the other blocks."""

    def gradient(self, x: Blocks) -> Blocks:
        """The gradients of all the blocks."""
        x = Blocks(x)
        return Blocks([self.block(x, index).gradient(x[index]) for index in range(len(x))])

    def project(self, x: Blocks) -> Blocks:
        """Each block, projected onto its own set."""
        if not (blocks := self._any_blocks):
            blocks += [self.block(Blocks(x), index) for index in range(len(x))]
        return Blocks([block.project(u) for block, u in zip(blocks, x, strict=True)])

    @cached_property
    def _any_blocks(self) -> list[Any]:
        """A block's set is the same at every point, so the first ones formed serve for good."""
        return []
