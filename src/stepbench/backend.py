"""Where a solver's arrays live: NumPy on the host, or CuPy on a GPU."""

from __future__ import annotations

import copy
import dataclasses
import tracemalloc
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from stepbench.errors import InputError, unknown_name
from stepbench.points import Array, Blocks, is_sparse

_DTYPES = ("float64", "float32")
#: In a loop body, spares an index the check for a negative value, which can undo vectorization.
index = np.uint64


@dataclasses.dataclass(frozen=True)
class Device:
    """What differs between processors in a loop body, which a kernel's factory closes over."""

    #: Makes a Python function callable from a body.
    function: Callable[[Callable[..., Any]], Any]
    #: The same, for a function that reads scattered entries in a loop.
    scattered: Callable[[Callable[..., Any]], Any]
    #: How many threads share the coordinates of a sequential loop, as `range(lane(), p, lanes)`.
    lanes: int
    #: A warp is one such set of threads. It takes the loops `range(warp(), count, warps)`.
    warps: int
    # The rest are called inside a body.
    #: The index of the thread that runs it.
    thread: Callable[[], int]
    #: That thread's place in its warp, and the index of the warp.
    lane: Callable[[], int]
    warp: Callable[[], int]
    #: The sum of a number over the lanes.
    total: Callable[[float], float]
    #: Wait until every lane has come this far, and sees the others' writes.
    sync: Callable[[], None]
    #: (array, index): a hint that this entry will be read soon.
    prefetch: Callable[[Array, int], None]
    exp: Callable[[float], float]
    #: Rounds to the backend's `dtype`. A plain number would turn float32 arithmetic into float64.
    real: Any = np.float64


KernelFactory: TypeAlias = Callable[[Device], Callable[..., None]]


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
            return self.sparse(value)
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
    from stepbench.jit import CPU, compile_for_cpu

    return compile_for_cpu(factory(dataclasses.replace(CPU, real=dtype.type)))


@cache
def compiled_on_host(body: Callable[..., Any]) -> Callable[..., Any]:
    """A loop that stays on the CPU whatever the backend. numba is imported at the first call."""
    from stepbench.jit import compile_for_cpu

    return compile_for_cpu(body)


def get_backend(backend: str | Backend, dtype: str = "float64") -> Backend:
    """The backend of that name. One that cannot run here is refused, never replaced."""
    if isinstance(backend, Backend):
        return backend
    dtype = checked_dtype(dtype)
    if backend == "numpy":
        return NUMPY if dtype == NUMPY.dtype else Backend(dtype)
    if backend != "cupy":
        raise unknown_name("backend", backend, ["numpy", "cupy"])
    try:
        from stepbench.cupy_backend import CupyBackend
    except ImportError as error:
        cause = error.__cause__ or error  # CuPy wraps it in a page of advice
        raise InputError(
            f"the cupy backend needs CuPy, which does not import ({cause}); "
            "install the build for your CUDA version, such as cupy-cuda13x"
        ) from None
    return CupyBackend(dtype)


def checked_dtype(dtype: Any) -> str:
    """The name of a precision that solvers can work in, given as a name or a NumPy type."""
    name = getattr(dtype, "__name__", str(dtype))
    if name not in _DTYPES:
        raise unknown_name("dtype", name, _DTYPES)
    return name
