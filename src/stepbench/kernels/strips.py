"""A strip: a few neighbouring entries of a row, held in SIMD registers and used like a number.

numba does not keep a short row in registers by itself. On a GPU, and in plain Python, a strip is
one entry, so a kernel that is written in strips serves both.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from stepbench.core.device import Device
from stepbench.core.points import Array
from stepbench.kernels.padding import CACHE_LINE, STRIP

_overload = partial(overload, jit_options={"forceinline": True, "_nrt": False}, strict=False)


def strip_operations(device: Device) -> tuple[Any, ...]:
    """`width()`, `load(array, row, first)` and `store(array, row, first, strip)`."""
    scalar: tuple[Any, ...] = (_width, _load, _store)
    return scalar if device.lanes == 1 else tuple(map(device.function, scalar))


def row_operations(device: Device) -> tuple[Any, ...]:
    """For strips of any constant `width`, which is the last argument of `span` and `load`.

    They are `span(width)`, the entries in a strip; `load`; `store`; and `total(strip)`.
    """
    scalar: tuple[Any, ...] = (_span, _load_span, _store, _total)
    return scalar if device.lanes == 1 else tuple(map(device.function, scalar))


def _span(width: int) -> int:
    return 1


def _load_span(array: Array, row: int, first: int, width: int) -> Any:
    return array[row, first]


def _total(strip: Any) -> Any:
    return strip


def _width() -> int:
    return 1


def _load(array: Array, row: int, first: int) -> Any:
    return array[row, first]


def _store(array: Array, row: int, first: int, strip: Any) -> None:
    array[row, first] = strip


class _Strip(types.Type):  # type: ignore[misc]
    """Held as several vectors, since LLVM breaks one of an odd length up into scalars."""

    def __init__(self, real: Any, width: int) -> None:
        if not isinstance(real, types.Float):  # its bytes would be read as a float's
            raise TypeError(f"a strip holds float32 or float64, not {real}")
        self.real, self.size = real, real.bitwidth // 8
        lanes = min(width, CACHE_LINE // self.size)
        self.vector = ir.VectorType(ir.DoubleType() if self.size == 8 else ir.FloatType(), lanes)
        self.parts = range(width // lanes)
        super().__init__(f"Strip({real}, {width})")


@register_model(_Strip)
class _StripModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, strip: _Strip) -> None:
        super().__init__(manager, strip, ir.ArrayType(strip.vector, len(strip.parts)))


def _addresses(context: Any, builder: Any, kinds: Any, values: Any, strip: _Strip) -> list[Any]:
    array = context.make_array(kinds[0])(context, builder, values[0])
    place = [context.cast(builder, values[at], kinds[at], types.intp) for at in (1, 2)]
    entry = cgutils.get_item_pointer(context, builder, kinds[0], array, place)
    first = builder.bitcast(entry, strip.vector.as_pointer())
    return [builder.gep(first, [cgutils.intp_t(part)]) for part in strip.parts]


@intrinsic(prefer_literal=True)
def load_strip(_: Any, array: Any, row: Any, first: Any, width: Any) -> Any:
    """array[row, first : first + width] of a row-major array. No bounds are checked."""
    strip = _Strip(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = _addresses(context, builder, signature.args, values, strip)
        return cgutils.pack_array(builder, [builder.load(at, align=strip.size) for at in places])

    return strip(array, row, first, width), generate


@intrinsic
def store_strip(_: Any, array: Any, row: Any, first: Any, strip: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for part, at in enumerate(_addresses(context, builder, signature.args, values, strip)):
            builder.store(builder.extract_value(values[3], part), at, align=strip.size)

    return types.void(array, row, first, strip), generate


@intrinsic
def sum_strip(_: Any, strip: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = reduce(builder.fadd, cgutils.unpack_tuple(builder, values[0]))
        while half := vector.type.count // 2:
            lanes = ir.VectorType(cgutils.int32_t, half)
            halves = (lanes(list(range(first, first + half))) for first in (0, half))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, h) for h in halves))
        return builder.extract_element(vector, cgutils.int32_t(0))

    return strip.real(strip), generate


def _define(operations: list[Any], combine: Callable[[Any, Any, Any], Any]) -> None:
    """Let the operations take a strip, and a strip or a number."""

    @intrinsic
    def apply(_: Any, strip: Any, other: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            if isinstance(other, _Strip):
                right = cgutils.unpack_tuple(builder, values[1])
            else:
                number = context.cast(builder, values[1], other, strip.real)
                one_lane = builder.insert_element(strip.vector(None), number, cgutils.int32_t(0))
                every_lane = ir.VectorType(cgutils.int32_t, strip.vector.count)(None)
                right = [builder.shuffle_vector(one_lane, one_lane, every_lane)] * len(strip.parts)
            pairs = zip(cgutils.unpack_tuple(builder, values[0]), right, strict=True)
            return cgutils.pack_array(builder, [combine(builder, *pair) for pair in pairs])

        return strip(strip, other), generate

    for operation in operations:
        _overload(operation)(
            lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _Strip) else None
        )


_FUSED = ["contract"]
_define([operator.add, operator.iadd], lambda builder, a, b: builder.fadd(a, b, flags=_FUSED))
_define([operator.sub, operator.isub], lambda builder, a, b: builder.fsub(a, b, flags=_FUSED))
_define([operator.mul, operator.imul], lambda builder, a, b: builder.fmul(a, b, flags=_FUSED))
_define([max], lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
_overload(_width)(lambda: lambda: STRIP)
_overload(_load)(lambda a, row, first: lambda a, row, first: load_strip(a, row, first, STRIP))
_overload(_store)(lambda a, row, first, v: lambda a, row, first, v: store_strip(a, row, first, v))
_overload(_span)(lambda width: lambda width: width)
_overload(_total)(lambda strip: lambda strip: sum_strip(strip))


@_overload(_load_span, prefer_literal=True)
def _load_literal_span(a: Any, row: Any, first: Any, width: Any) -> Any:
    entries = width.literal_value
    return lambda a, row, first, width: load_strip(a, row, first, entries)
