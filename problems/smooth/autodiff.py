"""The user's objective, with derivatives from PyTorch or JAX."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from stepbench.core.errors import InputError, Unsupported, explain
from stepbench.core.foreign import require
from stepbench.core.points import Array
from stepbench.problems.memo import AtLastPoint
from stepbench.problems.smooth.callables import Callables
from stepbench.problems.smooth.vector import LARGEST_DENSE_HESSIAN, CurvedProblem
from stepbench.protocols.operations import counted

Library: TypeAlias = Literal["torch", "jax"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Differentiated(Callables, CurvedProblem):
    """`functions` also has `both`, and `curvature`, which gives v -> H v at a point."""

    def value_and_gradient(self, x: Array) -> tuple[float, Array]:
        """Both from one pass."""
        self._require_numpy()
        value, gradient = self.functions["both"](np.array(x))
        value = self._checked("objective", x, value, ()).item()
        return value, self._checked("gradient", x, gradient, x.shape)

    @cached_property
    def _curvature(self) -> AtLastPoint:
        self._require_numpy()
        return AtLastPoint(lambda x: self.functions["curvature"](np.array(x)), np)

    def hessian_product(self, x: Array, vector: Array) -> Array:
        times = self._curvature(x)
        product = times(vector) if vector.ndim == 1 else [times(row) for row in vector]
        return self._checked("the Hessian product", x, product, vector.shape)

    def hessian_diagonal(self, x: Array) -> Array:
        if self.size > LARGEST_DENSE_HESSIAN:
            raise Unsupported(
                f"needs a Hessian product for each of {self.size:,} variables; "
                f"the limit is {LARGEST_DENSE_HESSIAN:,}"
            )
        units = (np.eye(1, self.size, index)[0] for index in range(self.size))
        return np.array([self.hessian_product(x, unit)[i] for i, unit in enumerate(units)])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DifferentiatedByJax(Differentiated):
    operations: ClassVar = {"jax_gradient": counted(gradients=1)}

    def jax_gradient(self, x: Any) -> Any:
        """From and to JAX's arrays, so that an optax step converts none and waits for none."""
        self._require_numpy()
        return self.functions["queued_gradient"](x)


def differentiated(
    objective: Callable[[Any], Any], library: Library, fields: dict[str, Any]
) -> Differentiated:
    """The problem, once the library has differentiated the objective at the start."""
    require(library)
    kind: Any
    if library == "torch":
        from stepbench.problems.smooth.with_torch import TorchDerivatives as kind
    else:
        from stepbench.problems.smooth.with_jax import JaxDerivatives as kind
    try:
        derivatives = kind(objective, start := fields["first_point"])
        derivatives.both(start.copy())
    except Exception as error:
        raise InputError(
            f"{library} cannot differentiate the objective at the start: {explain(error)}"
        ) from error
    functions = {
        "objective": derivatives.value,
        "gradient": derivatives.gradient,
        "both": derivatives.both,
        "curvature": derivatives.curvature,
    }
    note = "; ".join(filter(None, [fields["note"], derivatives.note]))
    if library == "jax":
        functions["queued_gradient"] = derivatives.queued_gradient
        return DifferentiatedByJax(functions=functions, **fields).changed(note=note)
    return Differentiated(functions=functions, **fields).changed(note=note)
