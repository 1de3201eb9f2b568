"""The CuPy backend. `cupyx.jit` is experimental, so no other module touches it."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import array_api_compat.cupy
import cupy
import cupyx.scipy.sparse
import numpy as np
from cupyx import jit

from stepbench.core.backend import Backend
from stepbench.core.device import Device, KernelFactory
from stepbench.core.points import Array

_THREADS_PER_BLOCK = 128
_WARP = 32
# More than any launch has, so that no warp takes a second loop.
_WARPS = 2**32


class CupyBackend(Backend):
    name = "cupy"
    xp = array_api_compat.cupy

    def asarray(self, host: Array) -> Array:
        return cupy.array(host, self._type_for(host))

    def sparse(self, host: Any) -> Any:
        return cupyx.scipy.sparse.csr_matrix(host, dtype=self.dtype)

    def to_host(self, array: Array) -> Array:
        return array.get() if hasattr(array, "get") else super().to_host(array)

    def launch(self, factory: KernelFactory, items: int, *arguments: Any) -> None:
        blocks = -(-items // _THREADS_PER_BLOCK)
        _launcher(factory, self.dtype)(blocks, _THREADS_PER_BLOCK, (1, *arguments))

    def launch_warps(self, factory: KernelFactory, count: int, *arguments: Any) -> None:
        threads = min(_THREADS_PER_BLOCK, count * _WARP)
        _launcher(factory, self.dtype)(-(-count * _WARP // threads), threads, arguments)

    def synchronize(self) -> None:
        cupy.cuda.Device().synchronize()

    def device_memory(self) -> int:
        return int(cupy.get_default_memory_pool().used_bytes())

    def peak_memory(self, work: Callable[[], object]) -> int:
        with _PeakHook() as hook:
            work()
        return int(hook.peak)


class _PeakHook(cupy.cuda.MemoryHook):  # type: ignore[misc]
    name = "stepbench"

    def __init__(self) -> None:
        self.held = self.peak = 0
        self._made: dict[int, int] = {}

    def malloc_postprocess(self, *, mem_ptr: int, mem_size: int, **_: object) -> None:
        if mem_ptr:  # 0 after a failure
            self._made[mem_ptr] = mem_size
            self.held += mem_size
            self.peak = max(self.peak, self.held)

    def free_postprocess(self, *, mem_ptr: int, **_: object) -> None:
        self.held -= self._made.pop(mem_ptr, 0)  # nothing for an array from before


class _Launcher:
    """Keeps a kernel's compiled functions. `cupyx.jit` spends 70 microseconds on finding one."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._compiled: dict[tuple[Any, ...], tuple[Any, list[Any], bool]] = {}

    def __call__(self, blocks: int, threads: int, arguments: tuple[Any, ...]) -> None:
        key = (cupy.cuda.get_device_id(), *map(_kind, arguments))
        if found := self._compiled.get(key):
            function, casts, cooperates = found
            pairs = zip(casts, arguments, strict=True)
            values = tuple([cast(value) if cast else value for cast, value in pairs])
            function((blocks,), (threads,), values, 0, None, cooperates)
            return
        self._kernel._cache.clear()
        self._kernel((blocks,), (threads,), arguments)
        ((function, cooperates),) = self._kernel._cache.values()
        casts = [np.isscalar(value) and np.dtype(type(value)).type for value in arguments]
        self._compiled[key] = function, casts, cooperates


def _kind(value: Any) -> Any:
    if isinstance(value, cupy.ndarray):
        return value.dtype, value.ndim, value._c_contiguous, value._index_32_bits
    return type(value)


@cache
def _launcher(factory: KernelFactory, dtype: Any) -> _Launcher:
    return _Launcher(gpu_kernel(factory, dtype))


def _compile(body: Callable[..., Any], *, device: bool = False) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        # The default mode would make float literals float32.
        return jit.rawkernel(mode="numpy", device=device)(body)


def _thread() -> Any:
    return cupy.int64(jit.grid(1))


def _lane() -> Any:
    return cupy.int64(jit.threadIdx.x) % _WARP


def _warp() -> Any:
    return cupy.int64(jit.grid(1)) // _WARP


def _warp_total(value: Any) -> Any:
    for step in range(5):
        value += jit.shfl_xor_sync(0xFFFFFFFF, value, 1 << step, width=32)
    return value


def _sync() -> None:
    jit.syncwarp()


def _no_prefetch(array: Array, index: int) -> None:
    pass


@cache
def gpu_kernel(factory: KernelFactory, dtype: Any) -> Any:
    """The factory's loop body as a CUDA kernel."""
    function = partial(_compile, device=True)
    device = Device(
        function=function,
        scattered=function,
        lanes=_WARP,
        warps=_WARPS,
        thread=function(_thread),
        lane=function(_lane),
        warp=function(_warp),
        total=function(_warp_total),
        sync=function(_sync),
        prefetch=function(_no_prefetch),
        exp=cupy.exp,
        real=dtype.type,
    )
    return _compile(factory(device))
