"""Any optax transformation as a solver."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter
from typing import Any

import jax
import numpy as np
import optax
from numpy.random import Generator

from stepbench.catalog.bridges.optax_averages import (
    average_and_iterate,
    moved_to,
    name_of_average,
    on_plain_parameters,
)
from stepbench.catalog.bridges.optax_update import Update, left_by_search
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
        self,
        problem: Any,
        x: Point,
        rng: Generator,
        /,
        *,
        full_batch: bool | None = None,
        **options: Any,
    ) -> Iterator[Point]:
        arrays = _Arrays(problem.backend, x)
        with arrays.settings():
            params = arrays.tree(list(arrays_of(x)))
            if "update" not in self.kept:
                made = on_plain_parameters(self._make(options, seed_of(rng)))
                self.kept["update"] = Update(made, params)
            training = _Training(update := self.kept["update"], arrays, params)
        oracle = self.oracle(problem, x, full_batch, needs_values=update.reads_value)
        if training.average:
            self.add(problem, f"judged at {training.average}")
        if not update.is_compiled:
            self.add(problem, "not compiled, since JAX cannot trace it")
        is_direct = problem.offers("jax_gradient") and not update.reads_value
        return training.points(oracle, problem.jax_gradient if is_direct else None)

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


class _Training:
    def __init__(self, update: Update, arrays: _Arrays, params: Any) -> None:
        self._update, self._arrays = update, arrays
        self._params, self._state = params, update.init(params)
        self.average = name_of_average(self._state)

    def points(self, oracle: Oracle, jax_gradient: Callable[[Any], Any] | None) -> Iterator[Point]:
        """As in a loop of one's own, a step is queued, and the next gradient behind it."""
        listed, known = self._arrays.listed, None
        point = Deferred(lambda: oracle.point(listed(self._judged()[0])), self._wait)
        while True:
            oracle.next_step()
            if jax_gradient and not known:
                known = np.float64(0), jax_gradient(self._params)
                self._wait()  # or the states of many steps would pile up
            self._step(oracle, known)
            if oracle.is_constrained:
                known, inside = None, oracle.point(listed(self._projected(oracle)))
                self._wait()
                yield inside
            else:
                known = None if oracle.samples else left_by_search(self._state)
                yield point

    def _wait(self) -> None:
        jax.block_until_ready((self._params, self._state))

    def _step(self, oracle: Oracle, known: tuple[Any, Any] | None) -> None:
        update, arrays, traced = self._update, self._arrays, self._update.traced
        if not known:
            x = arrays.listed(self._params)
            value, slope = (
                oracle.value_and_gradient(x) if update.reads_value else (0.0, oracle.gradient(x))
            )
        traced.oracle, traced.backend, traced.failure = oracle, arrays.backend, None
        with arrays.settings():
            value, gradient = known or (
                arrays.backend.dtype.type(value),
                arrays.tree(slope, is_argument=update.is_compiled),
            )
            self._params, self._state = update.step(self._params, self._state, gradient, value)
        if traced.is_called:  # from another thread, which must be done with this visit
            self._wait()
        if traced.failure:
            raise traced.failure

    def _judged(self) -> tuple[Any, ...]:
        """The point that counts; after an average, also the iterate that it follows."""
        if not self.average:
            return (self._params,)
        with self._arrays.settings():
            return average_and_iterate(self._params, self._state)

    def _projected(self, oracle: Oracle) -> Any:
        arrays = self._arrays
        inside = [oracle.project([a.copy() for a in arrays.listed(x)]) for x in self._judged()]
        with arrays.settings():
            point, *iterate = map(arrays.tree, inside)
            self._params, self._state = (
                moved_to(point, *iterate, self._state) if iterate else (point, self._state)
            )
        return point
