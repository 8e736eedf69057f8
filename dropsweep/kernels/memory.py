"""Raw pointers for Numba.

Unlike arrays they count no references, but nothing checks their bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I32 = ir.IntType(32)


def _pointer_to(element: Any) -> Any:
    kind = types.CPointer(element)

    @intrinsic
    def point(_: Any, place: Any) -> Any:
        """The memory at an address, or behind another pointer."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            convert = builder.inttoptr if isinstance(place, types.Integer) else builder.bitcast
            return convert(values[0], context.get_value_type(kind))

        return kind(place), emit

    return point


floats = _pointer_to(types.float32)
uint8s = _pointer_to(types.uint8)
int16s = _pointer_to(types.int16)
int32s = _pointer_to(types.int32)
uint64s = _pointer_to(types.uint64)


@intrinsic
def address_of(_: Any, array: Any) -> Any:
    """The caller must keep the array alive: Numba frees one after the last line that names it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(
            context.make_array(array)(context, builder, values[0]).data, ir.IntType(64)
        )

    return types.int64(array), emit


@intrinsic
def shift(_: Any, pointer: Any, elements: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return pointer(pointer, types.int64), emit


@intrinsic
def prefetch(_: Any, pointer: Any, offset: Any) -> Any:
    """Start to load the cache line that holds an element. Any address is harmless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(builder.gep(values[0], [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _I32(0), _I32(2), _I32(1)])  # for reading, into L2, data

    return types.void(pointer, types.int64), emit
