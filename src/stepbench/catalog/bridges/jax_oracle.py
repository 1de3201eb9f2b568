"""The counted oracle as functions that JAX can compile and differentiate, for line searches."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from stepbench.catalog.bridges.oracle import Oracle
from stepbench.core.points import Array


class TracedOracle:
    """Compiled once. Each run then sets its own `oracle` and `backend`."""

    oracle: Oracle
    backend: Any

    def __init__(self) -> None:
        #: JAX would hide what a callback raises in an error of its own.
        self.failure: Exception | None = None
        #: Whether any code that was traced calls it.
        self.is_called = False

    def functions(self) -> dict[str, Any]:
        """Under the names by which optax's transformations ask for them."""

        def value(x: Any) -> Any:
            return self._call(lambda arrays: [self.oracle.value(arrays)], _scalar(x), x)

        def both(x: Any) -> Any:
            def flat(arrays: list[Array]) -> list[Any]:
                number, gradient = self.oracle.value_and_gradient(arrays)
                return [number, *gradient]

            return self._call(flat, (_scalar(x), x), x)

        def gradient(x: Any, *_: Any) -> Any:
            return self._call(lambda arrays: self.oracle.gradient(arrays), x, x)

        value_fn, both_fn = jax.custom_jvp(value), jax.custom_jvp(both)

        @value_fn.defjvp
        def _(points: Any, tangents: Any) -> Any:
            number, grad = both_fn(*points)
            return number, _inner(grad, *tangents)

        @both_fn.defjvp
        def _(points: Any, tangents: Any) -> Any:
            number, grad = both_fn(*points)
            product = self._call(
                lambda *given: self.oracle.hessian_product(*given), grad, *points, *tangents
            )
            return (number, grad), (_inner(grad, *tangents), product)

        return {"value_fn": value_fn, "obj_fn": value_fn, "grad_fn": gradient}

    def _call(self, function: Callable[..., list[Any]], like: Any, *points: Any) -> Any:
        """Arrays cross as bytes: the callback's thread may have 64 bits off, and would round."""
        self.is_called = True
        leaves, tree = jax.tree.flatten(like)
        dtype = leaves[0].dtype
        shapes = [jax.ShapeDtypeStruct((*leaf.shape, dtype.itemsize), np.uint8) for leaf in leaves]

        def on_host(*packed: Any) -> list[Array]:
            backend = self.backend
            try:
                given = [
                    [backend.asarray(np.asarray(a).view(dtype)[..., 0]) for a in p] for p in packed
                ]
                answers = [backend.to_host(answer) for answer in function(*given)]
                return [
                    np.array(a, dtype, order="C", copy=None)[..., None].view(np.uint8)
                    for a in answers
                ]
            except Exception as error:
                self.failure = self.failure or error
                return [np.zeros(shape.shape, np.uint8) for shape in shapes]

        cast = jax.lax.bitcast_convert_type
        packed = [[cast(leaf, np.uint8) for leaf in jax.tree.leaves(point)] for point in points]
        answers = jax.pure_callback(on_host, shapes, *packed, vmap_method="sequential")
        return tree.unflatten([cast(answer, dtype) for answer in answers])


def _scalar(x: Any) -> Any:
    return jax.ShapeDtypeStruct((), jax.tree.leaves(x)[0].dtype)


def _inner(first: Any, second: Any) -> Any:
    return sum(map(jnp.vdot, jax.tree.leaves(first), jax.tree.leaves(second)))
