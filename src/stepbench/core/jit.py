"""The CPU as a device for loop bodies, and the one place that chooses numba's settings."""

import math
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, register_jitable

from stepbench.core.device import Device
from stepbench.core.kernel_cache import KernelCache

# Sums may be reordered, which vectorizes them. NaN and infinity keep their meaning.
_ROUNDING_ONLY = {"reassoc", "contract", "nsz"}


def compile_for_cpu(body: Any) -> Callable[..., Any]:
    """Compile a loop on first use, and keep the result on disk."""
    # A copy, since the cache renames it.
    own: Any = FunctionType(
        body.__code__, body.__globals__, None, body.__defaults__, body.__closure__
    )
    options = {"fastmath": _ROUNDING_ONLY, "error_model": "numpy", "nogil": True}
    own.compiled_with = options
    kernel = numba.njit(**options)(own)
    kernel._cache = KernelCache(own)
    return kernel


def _helper(function: Any, fastmath: object = _ROUNDING_ONLY) -> Any:
    """Helpers allocate nothing, so they can skip the counting of references to their arrays."""
    options = {"fastmath": fastmath, "error_model": "numpy", "forceinline": True, "_nrt": False}
    function.compiled_with = options  # for the cache's key
    return register_jitable(**options)(function)


# Sums that keep their order are not vectorized: gather instructions are slower than plain loads.
_unvectorized = partial(_helper, fastmath=False)


@_helper
def _only_thread() -> int:
    return 0


@_helper
def _own_value(value: float) -> float:
    return value


@_helper
def _nothing_to_wait_for() -> None:
    pass


@intrinsic
def _llvm_prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        read, keep, is_data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, read, keep, is_data])

    return types.void(array, types.intp), generate


@_helper
def _prefetch(array: Any, index: int) -> None:
    _llvm_prefetch(array, index)


CPU = Device(
    function=_helper,
    scattered=_unvectorized,
    lanes=1,
    warps=1,
    thread=_only_thread,
    lane=_only_thread,
    warp=_only_thread,
    total=_own_value,
    sync=_nothing_to_wait_for,
    prefetch=_prefetch,
    exp=math.exp,
)
