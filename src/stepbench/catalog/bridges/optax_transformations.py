"""Any optax transformation as a solver."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import Parameter
from typing import Any

import jax
import numpy as np
import optax
from numpy.random import Generator

from stepbench.catalog.bridges.optax_update import (
    Update,
    averaging_in,
    is_averaging,
    left_by_search,
)
from stepbench.catalog.bridges.oracle import Optimizer, Oracle
from stepbench.core.bridge import Deferred, seed_of
from stepbench.core.errors import Unsupported
from stepbench.core.foreign import to_array
from stepbench.core.points import Array, Point, arrays_of

TRANSFORMATIONS = (optax.GradientTransformation, optax.MultiSteps)
_PLATFORMS = {"numpy": "cpu", "cupy": "gpu"}


class OptaxOptimizer(Optimizer):
    """`func` is a transformation, or makes one from the options. An iteration is one `update`."""

    def parameters(self) -> list[Parameter]:
        return [] if isinstance(self.func, TRANSFORMATIONS) else super().parameters()

    def __call__(
        self, problem: Any, x: Point, rng: Generator, /, *, full_batch: bool = False, **options: Any
    ) -> Iterator[Point]:
        arrays = _Arrays(problem.backend, x)
        with arrays.settings():
            params = arrays.tree(list(arrays_of(x)))
            if "update" not in self.kept:
                self.kept["update"] = Update(self._make(options, seed_of(rng)), params)
            update = self.kept["update"]
            state = update.init(params)
        oracle = self.oracle(problem, x, full_batch, needs_values=update.reads_value)
        if averaging_in(state):
            self.add(problem, "judged at schedule_free_eval_params")
        if not update.is_compiled:
            self.add(problem, "not compiled, since JAX cannot trace it")
        return _points(update, oracle, arrays, params, state)

    def _make(self, options: dict[str, Any], seed: int) -> Any:
        if isinstance(self.func, TRANSFORMATIONS):
            return self.func
        takes_key = any(p.name == "key" and p.default is None for p in self.parameters())
        if takes_key and not {"key", "seed"} & options.keys():
            options = options | {"key": jax.random.key(seed % 2**32)}
        if not isinstance(made := self.configured(options)(), TRANSFORMATIONS):
            raise TypeError(f"expected an optax transformation, but got {type(made).__name__}")
        return made


class _Arrays:
    """Between lists of the backend's arrays and JAX's parameters: one array, or a tuple."""

    def __init__(self, backend: Any, like: Point) -> None:
        self.backend, self._is_blocked = backend, isinstance(like, tuple)
        try:
            self._device = jax.devices(_PLATFORMS[backend.name])[0]
        except (KeyError, RuntimeError):
            raise Unsupported(f"needs JAX with CUDA for the {backend.name} backend") from None

    @contextmanager
    def settings(self) -> Iterator[None]:
        with jax.enable_x64(self.backend.dtype == np.float64), jax.default_device(self._device):
            yield

    def tree(self, arrays: list[Array], *, is_argument: bool = False) -> Any:
        """A compiled function takes NumPy's arrays faster than JAX converts them."""
        if self.backend.name == "cupy":
            arrays = [jax.numpy.from_dlpack(self.backend.contiguous(array)) for array in arrays]
        elif not is_argument:
            arrays = list(map(jax.numpy.asarray, arrays))
        return tuple(arrays) if self._is_blocked else arrays[0]

    def listed(self, tree: Any) -> list[Array]:
        return [to_array(leaf, self.backend) for leaf in arrays_of(tree)]


def _points(
    update: Update, oracle: Oracle, arrays: _Arrays, params: Any, state: Any
) -> Iterator[Point]:
    traced, real = update.traced, arrays.backend.dtype.type
    averages, x, known = bool(averaging_in(state)), arrays.listed(params), None

    def averaged() -> list[Array]:
        with arrays.settings():
            return arrays.listed(
                optax.contrib.schedule_free_eval_params(averaging_in(state), params)
            )

    def projected(point: list[Array]) -> Any:
        inside = oracle.project([array.copy() for array in point])
        with arrays.settings():
            return arrays.tree(inside)

    while True:
        oracle.next_step()
        if not known:
            value, slope = (
                oracle.value_and_gradient(x) if update.reads_value else (0.0, oracle.gradient(x))
            )
        traced.oracle, traced.backend, traced.failure = oracle, arrays.backend, None
        with arrays.settings():
            value, gradient = known or (
                real(value),
                arrays.tree(slope, is_argument=update.is_compiled),
            )
            params, state = jax.block_until_ready(update.step(params, state, gradient, value))
        gradient = slope = None  # type: ignore[assignment]
        if traced.failure:
            raise traced.failure
        if oracle.is_constrained and averages:  # both the average and the iterate that it follows
            average, z = projected(averaged()), projected(arrays.listed(averaging_in(state).z))
            with arrays.settings():
                params, state = _at(average, z, state)
            x = arrays.listed(params)
            yield oracle.point(arrays.listed(average))
            continue
        if oracle.is_constrained:
            params = projected(arrays.listed(params))
        elif not oracle.samples:
            known = left_by_search(state)
            known = known if known and math.isfinite(known[0]) else None
        x = arrays.listed(params)
        yield Deferred(lambda: oracle.point(averaged())) if averages else oracle.point(x)


@jax.jit
def _at(average: Any, z: Any, state: Any) -> tuple[Any, Any]:
    """The parameters and the state of a schedule-free method with that average and that iterate."""
    b1 = averaging_in(state).b1
    params = jax.tree.map(lambda a, b: b1 * a + (1 - b1) * b, average, z)
    return params, jax.tree.map(
        lambda node: node._replace(z=z) if is_averaging(node) else node, state, is_leaf=is_averaging
    )
