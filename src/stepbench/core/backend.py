"""Where a solver's arrays live: NumPy on the host, or CuPy on a GPU."""

from __future__ import annotations

import copy
import dataclasses
import tracemalloc
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from stepbench.core.device import KernelFactory
from stepbench.core.points import Array, Blocks, is_sparse


class Backend:
    """The NumPy backend, and the interface of every other."""

    name = "numpy"
    xp: Any = np

    def __init__(self, dtype: str = "float64") -> None:
        #: The type of the data and the iterates.
        self.dtype = np.dtype(dtype)
        self.epsilon = float(np.finfo(dtype).eps)
        #: The least positive number with full precision.
        self.tiny = float(np.finfo(dtype).tiny)

    def __repr__(self) -> str:
        return f"<backend {self.name}, {self.dtype}>"

    def asarray(self, host: Array) -> Array:
        """A copy of a host array on this backend, in its `dtype` unless it holds integers."""
        return np.array(host, self._type_for(host))

    def sparse(self, host: Any) -> Any:
        """A copy of a SciPy CSR matrix on this backend."""
        return host.astype(self.dtype)

    def _type_for(self, host: Array) -> Any:
        given = np.asarray(host).dtype
        return self.dtype if given.kind == "f" else given

    def to_host(self, array: Array) -> Array:
        """The array as a NumPy array; a view where that is possible."""
        return np.asarray(array)

    def contiguous_copy(self, array: Array) -> Array:
        """A row-major copy, which a kernel may overwrite."""
        return self.xp.array(array, order="C")

    def contiguous(self, array: Array) -> Array:
        """The array in row-major order, copied only if it must be."""
        return self.xp.ascontiguousarray(array)

    def launch(self, factory: KernelFactory, items: int, *arguments: Any) -> None:
        """Run the factory's `body(share, *arguments)` over independent items.

        Thread t takes the `share` items from t * share on: all on the CPU, one on a GPU.
        """
        _cpu_kernel(factory, self.dtype)(items, *arguments)

    def launch_sequential(self, factory: KernelFactory, *arguments: Any) -> None:
        """Run the factory's `body(*arguments)` once, on the device's lanes."""
        self.launch_warps(factory, 1, *arguments)

    def launch_warps(self, factory: KernelFactory, count: int, *arguments: Any) -> None:
        """Run a `body(*arguments)` that holds `count` independent sequential loops.

        The CPU is one warp, which takes them in turn. A GPU has a warp for each.
        """
        _cpu_kernel(factory, self.dtype)(*arguments)

    def synchronize(self) -> None:
        """Wait for queued work, before the clock is read."""

    def device_memory(self) -> int:
        """The bytes that arrays now hold outside the host's memory."""
        return 0

    def peak_memory(self, work: Callable[[], object]) -> int:
        """The most bytes that `work` holds at once, beyond those held before it."""
        already_tracing = tracemalloc.is_tracing()
        tracemalloc.start()
        try:
            tracemalloc.reset_peak()
            before, _ = tracemalloc.get_traced_memory()
            work()
            return tracemalloc.get_traced_memory()[1] - before
        finally:
            if not already_tracing:
                tracemalloc.stop()

    def copy_in(self, value: Any) -> Any:
        """A copy of `value` whose arrays are on this backend, through tuples and dataclasses."""
        if isinstance(value, np.ndarray):
            return self.asarray(value)
        if is_sparse(value):
            # Only SciPy has sparse tensors, so one stays on the host.
            return self.sparse(value) if value.ndim <= 2 else value.astype(self.dtype)
        if type(value) in (tuple, list, Blocks):
            return type(value)([self.copy_in(item) for item in value])
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            private = copy.copy(value)
            vars(private).update({name: self.copy_in(item) for name, item in vars(private).items()})
            return private
        return value


NUMPY = Backend()


@cache
def _cpu_kernel(factory: KernelFactory, dtype: np.dtype[Any]) -> Callable[..., None]:
    from stepbench.core.jit import CPU, compile_for_cpu

    return compile_for_cpu(factory(dataclasses.replace(CPU, real=dtype.type)))


@cache
def compiled_on_host(body: Callable[..., Any]) -> Callable[..., Any]:
    """A loop that stays on the CPU whatever the backend. numba is imported at the first call."""
    from stepbench.core.jit import compile_for_cpu

    return compile_for_cpu(body)
