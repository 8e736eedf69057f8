"""Explicit float32 vectors for Numba.

LLVM will not keep a tile of sums in registers across a plain loop, and that is where a matrix product's
speed comes from. A vector here may be several registers wide; LLVM splits it for the CPU at hand.
Offsets count elements from the array's start and are not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

# Numba's own view of the CPU, so that NUMBA_CPU_FEATURES and the kernel cache agree with us.
WIDE_REGISTERS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
LANES = 16 if WIDE_REGISTERS else 8

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"float32x{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, _floats(vector.width))


def _floats(width: int) -> ir.VectorType:
    return ir.VectorType(ir.FloatType(), width)


def _lanes(indices: list[int]) -> ir.Constant:
    return ir.Constant(ir.VectorType(_I32, len(indices)), indices)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, width: int) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [offset]), _floats(width).as_pointer())


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    """Call an LLVM intrinsic that returns the type of its first argument."""
    kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic(prefer_literal=True)
def zeros(_: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.Constant(_floats(width.literal_value), None)

    return Vector(width.literal_value)(width), emit


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], width.literal_value)
        return builder.load(address, align=4)

    return Vector(width.literal_value)(array, types.int64, width), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector.width), align=4)

    return types.void(array, types.int64, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to load the cache line that holds an element, of any type."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], 1)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _I32(0), _I32(2), _I32(1)])  # for reading, into L2, data

    return types.void(array, types.int64), emit


@intrinsic
def add(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(*values)

    return left(left, right), emit


@intrinsic
def multiply_add(_: Any, scalar: Any, vector: Any, total: Any) -> Any:
    """scalar * vector + total"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(ir.Constant(_floats(vector.width), None), values[0], _I32(0))
        spread = builder.shuffle_vector(first, first, _lanes([0] * vector.width))
        return _call(builder, f"llvm.fmuladd.v{vector.width}f32", spread, values[1], values[2])

    return vector(types.float32, vector, total), emit


@intrinsic
def nonzero_bits(_: Any, vector: Any) -> Any:
    """A bit a lane, set where the lane is not zero. NaN counts as not zero, so it is never skipped."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        differs = builder.fcmp_unordered("!=", values[0], ir.Constant(_floats(vector.width), None))
        return builder.zext(builder.bitcast(differs, ir.IntType(vector.width)), _I64)

    return types.uint64(vector), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.uint64), emit


@intrinsic
def transpose_block(_: Any, source: Any, start: Any, stride: Any, target: Any, to: Any, to_stride: Any) -> Any:
    """Copy a LANES x LANES block, transposed, through registers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row(kind: Any, place: Any, index: int) -> Any:
            array, first, step = place
            offset = builder.add(first, builder.mul(step, _I64(index)))
            return _address(context, builder, kind, array, offset, LANES)

        rows = [builder.load(row(source, values[:3], index), align=4) for index in range(LANES)]
        half = LANES // 2
        zips = [_lanes([base + i // 2 + i % 2 * LANES for i in range(LANES)]) for base in (0, half)]
        # Interleaving the top half with the bottom half log2(LANES) times is a transposition.
        for _ in range(half.bit_length()):
            rows = [builder.shuffle_vector(rows[i], rows[i + half], lanes) for i in range(half) for lanes in zips]
        for index, vector in enumerate(rows):
            builder.store(vector, row(target, values[3:], index), align=4)

    return types.void(source, types.int64, types.int64, target, types.int64, types.int64), emit
