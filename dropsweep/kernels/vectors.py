"""Explicit vectors of 32-bit lanes for Numba.

LLVM will not keep a tile of sums in registers across a plain loop, and that is where a matrix
product's speed comes from. A vector here may be several registers wide; LLVM splits it for the CPU
at hand.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from dropsweep.kernels.cpu import LANES

FLOAT, INT = ir.FloatType(), ir.IntType(32)


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"float32x{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(FLOAT, vector.width))


def integers(values: Any) -> ir.Constant:
    return ir.Constant(ir.VectorType(INT, len(values)), list(values))


def vector_at(builder: Any, pointer: Any, offset: Any, width: int) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), ir.VectorType(FLOAT, width).as_pointer())


def call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def spread(builder: Any, scalar: Any, width: int) -> Any:
    first = builder.insert_element(
        ir.Constant(ir.VectorType(scalar.type, width), None), scalar, INT(0)
    )
    return builder.shuffle_vector(first, first, integers([0] * width))


def joined(builder: Any, parts: list[Any]) -> Any:
    """One vector of them all, in order. They are a power of two in number."""
    while len(parts) > 1:
        lanes = integers(range(2 * parts[0].type.count))
        halves = zip(parts[::2], parts[1::2], strict=True)
        parts = [builder.shuffle_vector(first, second, lanes) for first, second in halves]
    return parts[0]


@intrinsic(prefer_literal=True)
def zeros(_: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.Constant(ir.VectorType(FLOAT, width.literal_value), None)

    return Vector(width.literal_value)(width), emit


@intrinsic(prefer_literal=True)
def filled(_: Any, value: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return spread(builder, values[0], width.literal_value)

    return Vector(width.literal_value)(types.float32, width), emit


@intrinsic(prefer_literal=True)
def load(_: Any, pointer: Any, offset: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(vector_at(builder, values[0], values[1], width.literal_value), align=4)

    return Vector(width.literal_value)(pointer, types.int64, width), emit


@intrinsic
def store(_: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], vector_at(builder, values[0], values[1], vector.width), align=4)

    return types.void(pointer, types.int64, vector), emit


@intrinsic
def store_bytes(_: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    """Store each lane, a small whole number, as one byte."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.VectorType(ir.IntType(8), vector.width)
        target = builder.bitcast(builder.gep(values[0], [values[1]]), kind.as_pointer())
        builder.store(builder.fptosi(values[2], kind), target, align=1)

    return types.void(pointer, types.int64, vector), emit


@intrinsic
def where_greater(_: Any, left: Any, right: Any, chosen: Any, otherwise: Any) -> Any:
    """In each lane, `chosen` if left > right, and else `otherwise`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return left(left, right, chosen, otherwise), emit


@intrinsic
def add(_: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, signature, values: builder.fadd(*values)


@intrinsic
def subtract(_: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, signature, values: builder.fsub(*values)


@intrinsic
def multiply(_: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, signature, values: builder.fmul(*values)


@intrinsic
def multiply_add(_: Any, scalar: Any, vector: Any, total: Any) -> Any:
    """scalar * vector + total"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factor = spread(builder, values[0], vector.width)
        return call(builder, f"llvm.fmuladd.v{vector.width}f32", factor.type, factor, *values[1:])

    return vector(types.float32, vector, total), emit


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = ir.Constant(ir.VectorType(FLOAT, 2 * LANES), None)
        for first in range(0, left.width, 2 * LANES):
            parts = (
                builder.shuffle_vector(whole, whole, integers(range(first, first + 2 * LANES)))
                for whole in values
            )
            total = call(builder, f"llvm.fmuladd.v{2 * LANES}f32", total.type, *parts, total)
        summed = call(
            builder, f"llvm.vector.reduce.fadd.v{2 * LANES}f32", FLOAT, FLOAT(-0.0), total
        )
        summed.fastmath.add("reassoc")  # in halves, not lane by lane
        return summed

    return types.float32(left, left), emit


@intrinsic
def integers_to_floats(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(
            builder.bitcast(values[0], ir.VectorType(INT, vector.width)), values[0].type
        )

    return vector(vector), emit


@intrinsic
def store_rounded(_: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    """Store each lane as the nearest int16."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        width = vector.width
        kind = ir.VectorType(INT, width)
        whole = call(builder, f"llvm.lrint.v{width}i32.v{width}f32", kind, values[2])
        # With these limits, narrowing takes x86 one instruction.
        whole = call(builder, f"llvm.smin.v{width}i32", kind, whole, integers([2**15 - 1] * width))
        whole = call(builder, f"llvm.smax.v{width}i32", kind, whole, integers([-(2**15)] * width))
        narrow = builder.trunc(whole, ir.VectorType(ir.IntType(16), width))
        target = builder.bitcast(builder.gep(values[0], [values[1]]), narrow.type.as_pointer())
        builder.store(narrow, target, align=2)

    return types.void(pointer, types.int64, vector), emit
