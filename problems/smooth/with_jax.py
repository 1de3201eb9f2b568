"""An objective that is written for JAX, as functions of NumPy arrays."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from stepbench.core.points import Array

_BRANCHES = (jax.errors.ConcretizationTypeError, jax.errors.NonConcreteBooleanIndexError)


class JaxDerivatives:
    """In float64, whatever JAX's own setting."""

    def __init__(self, objective: Callable[[Any], Any], start: Array) -> None:
        self._objective, self.note = objective, ""
        self._was_x64 = jax.config.read("jax_enable_x64")
        try:
            with jax.enable_x64(True):
                jax.eval_shape(partial(objective), start)
        except _BRANCHES:
            self.note = "the objective is not compiled, since its Python code branches on x"

    def __reduce__(self) -> Any:
        state = {name: value for name, value in vars(self).items() if name != "_functions"}
        return _blank, (self._was_x64,), state

    @cached_property
    def _functions(self) -> dict[str, Callable[..., Any]]:
        def value(x: Any) -> Any:
            return jax.numpy.squeeze(self._objective(x))

        def product(x: Any, vector: Any) -> Any:
            return jax.jvp(jax.grad(value), (x,), (vector,))[1]

        plain: dict[str, Any] = {
            "value": value,
            "gradient": jax.grad(value),
            "both": jax.value_and_grad(value),
            "product": product,
        }
        return plain if self.note else {name: jax.jit(f) for name, f in plain.items()}

    def _call(self, name: str, *arrays: Array) -> Any:
        with jax.enable_x64(True):
            given = map(jax.numpy.asarray, arrays) if self.note else arrays
            return jax.tree.map(np.asarray, self._functions[name](*given))

    def value(self, x: Array) -> Array:
        return self._call("value", x)

    def both(self, x: Array) -> tuple[Array, Array]:
        return self._call("both", x)

    def gradient(self, x: Array) -> Array:
        return self._call("gradient", x)

    def queued_gradient(self, x: Any) -> Any:
        with jax.enable_x64(True):
            return self._functions["gradient"](x)

    def curvature(self, x: Array) -> Callable[[Array], Array]:
        return partial(self._call, "product", x)


def _blank(was_x64: bool) -> JaxDerivatives:
    """Before a worker loads the objective, whose float64 arrays JAX would otherwise round."""
    if was_x64:
        jax.config.update("jax_enable_x64", True)
    return object.__new__(JaxDerivatives)
