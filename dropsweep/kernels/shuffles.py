"""Moving lanes about: transposing a block, and squeezing the zeros out of a vector."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dropsweep.kernels.cpu import HAS_AVX2, LANES, WIDE_REGISTERS
from dropsweep.kernels.vectors import INT, call, integers, joined, spread, vector_at

QUAD = 4  # the floats in 128 bits
_I64, _WHOLE = ir.IntType(64), ir.VectorType(INT, LANES)
# For each byte, the positions of its set bits first.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int32)


def _interleaved(builder: Any, first: Any, second: Any) -> list[Any]:
    """Within each quad, the lower halves of two vectors lane by lane, and then the upper halves."""
    results = []
    for half in (0, QUAD // 2):
        lanes = []
        for start in range(half, LANES, QUAD):
            lanes += [start, LANES + start, start + 1, LANES + start + 1]
        results.append(builder.shuffle_vector(first, second, integers(lanes)))
    return results


@intrinsic
def transpose_block(_: Any, source: Any, stride: Any, target: Any, target_stride: Any) -> Any:
    """Copy a LANES x LANES block, transposed, through registers.

    Shuffles are quick only within a quad, so the loads move each quad to its place.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, stride, target, target_stride = values

        def quad_at(row: int, column: int) -> Any:
            offset = builder.add(builder.mul(stride, _I64(row)), _I64(column))
            return builder.load(vector_at(builder, source, offset, QUAD), align=4)

        for column in range(0, LANES, QUAD):
            lines = []
            for first_row in range(QUAD):
                quads = [quad_at(row, column) for row in range(first_row, LANES, QUAD)]
                lines.append(joined(builder, quads))
            # Interleaving the top half with the bottom half twice transposes four lines.
            for _ in range(2):
                of_even_lines = _interleaved(builder, lines[0], lines[2])
                of_odd_lines = _interleaved(builder, lines[1], lines[3])
                lines = of_even_lines + of_odd_lines
            for index, line in enumerate(lines):
                offset = builder.mul(target_stride, _I64(column + index))
                builder.store(line, vector_at(builder, target, offset, LANES), align=4)

    return types.void(source, types.int64, target, types.int64), emit


def _nonzero(builder: Any, pointer: Any) -> tuple[Any, Any, Any]:
    """LANES elements, and as a mask and as an integer, which have a bit set other than the sign.

    They are loaded as integers. Given floats LLVM would compare floats, and a CPU that flushes
    denormal numbers would take many a pair of pixels for zero.
    """
    elements = builder.load(builder.bitcast(pointer, _WHOLE.as_pointer()), align=4)
    mask = builder.icmp_unsigned(
        "!=", builder.and_(elements, integers([2**31 - 1] * LANES)), integers([0] * LANES)
    )
    return elements, mask, builder.zext(builder.bitcast(mask, ir.IntType(LANES)), _I64)


@intrinsic
def count_nonzeros(_: Any, source: Any) -> Any:
    return types.int64(source), lambda context, builder, signature, values: builder.ctpop(
        _nonzero(builder, *values)[2]
    )


@intrinsic
def store_nonzeros(_: Any, source: Any, first: Any, step: Any, kept: Any, places: Any) -> Any:
    """Write the non-zero lanes to `kept`, and `first + lane * step` for each to `places`.

    Both get LANES elements. Returns how many of them count.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        elements, mask, bits = _nonzero(builder, values[0])
        if (
            HAS_AVX2 and not WIDE_REGISTERS
        ):  # it has no instruction for this, but a table makes it a permutation
            kind = types.Array(types.int32, 2, "C")
            table = context.make_array(kind)(
                context, builder, context.make_constant_array(builder, kind, _SET_BITS)
            )
            lanes = builder.load(
                builder.gep(builder.bitcast(table.data, _WHOLE.as_pointer()), [bits]), align=4
            )
            squeezed = call(builder, "llvm.x86.avx2.permd", _WHOLE, elements, lanes)
        else:
            name, rest = (
                f"llvm.experimental.vector.compress.v{LANES}i32",
                ir.Constant(_WHOLE, ir.Undefined),
            )
            squeezed, lanes = (
                call(builder, name, _WHOLE, x, mask, rest)
                for x in (elements, integers(range(LANES)))
            )
        offsets = builder.add(
            builder.mul(lanes, spread(builder, values[2], LANES)), spread(builder, values[1], LANES)
        )
        for result, pointer in ((squeezed, values[3]), (offsets, values[4])):
            builder.store(result, builder.bitcast(pointer, _WHOLE.as_pointer()), align=4)
        return builder.ctpop(bits)

    return types.int64(source, types.int32, types.int32, kept, places), emit
