"""What the smooth problems share: the constraint set, the referee and the Hessian's forms."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from stepbench.core.errors import Unsupported
from stepbench.core.points import Array, norm
from stepbench.problems.smooth.sets import Box, ConvexSet
from stepbench.protocols.operations import FREE, Operations
from stepbench.protocols.problem import Problem

#: A dense Hessian of this order takes 3.2 GB.
LARGEST_DENSE_HESSIAN = 20_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VectorProblem(Problem):
    """A smooth function of `size` variables, on `region` or everywhere."""

    size: int
    region: ConvexSet | None = None
    iterations: int = 1000
    target: float = 1e-6

    operations: ClassVar[Operations] = {"size": FREE}

    @abstractmethod
    def objective(self, x: Array) -> float: ...

    @abstractmethod
    def gradient(self, x: Array) -> Array: ...

    @property
    def constrained(self) -> bool:
        return self.region is not None

    def withheld(self) -> dict[str, str]:
        box = {} if isinstance(self.region, Box) else {"box": "is not on a box"}
        is_compact = self.region and self.region.compact
        return (
            super().withheld() | box | ({} if is_compact else {"linear_minimizer": "is unbounded"})
        )

    @property
    def box(self) -> tuple[Array, Array]:
        """The lower and the upper bounds."""
        assert isinstance(self.region, Box)
        return self.region.lower, self.region.upper

    def linear_minimizer(self, direction: Array) -> Array:
        assert self.region
        return self.region.linear_minimizer(direction, self.backend.xp)

    def project(self, x: Array) -> Array:
        return self.region.project(x, self.backend.xp) if self.region else x

    def details(self) -> dict[str, Any]:
        return {"shape": (self.size,)}

    def measure(self, x: Array) -> dict[str, float]:
        objective, gradient, region = self.objective(x), self.gradient(x), self.region
        mapping = gradient
        if region:
            mapping = region.gradient_mapping(x, gradient, self._reference_lipschitz)
        measures = {
            "objective": objective,
            "stationarity": float(norm(mapping)),
            "infeasibility": region.infeasibility(x) if region else 0.0,
        }
        if region and region.compact and not self._outdated:
            measures["frank_wolfe_gap"] = gradient @ (x - region.linear_minimizer(gradient, np))
        return measures


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CurvedProblem(VectorProblem):
    """One whose Hessian's rows and dense form follow from its products."""

    @abstractmethod
    def hessian_product(self, x: Array, vector: Array) -> Array:
        """`vector` may also be a matrix, with a vector in each row."""

    @abstractmethod
    def hessian_diagonal(self, x: Array) -> Array: ...

    def hessian_rows(self, x: Array, indices: Array) -> Array:
        xp = self.backend.xp
        chosen = indices[:, None] == xp.arange(self.size, device=x.device)
        return self.hessian_product(x, xp.astype(chosen, x.dtype))

    def hessian(self, x: Array) -> Array:
        if self.size > LARGEST_DENSE_HESSIAN:
            raise Unsupported(
                f"needs a dense Hessian of {self.size:,} variables; "
                f"the limit is {LARGEST_DENSE_HESSIAN:,}"
            )
        return self.hessian_rows(x, self.backend.xp.arange(self.size, device=x.device))
