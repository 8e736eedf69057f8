"""Moving lanes about: transposing a block, and squeezing the zeros out of a vector."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dropsweep.kernels.cpu import HAS_AVX2, LANES, WIDE_REGISTERS
from dropsweep.kernels.vectors import INT, call, integers, spread, vector_at

_I64 = ir.IntType(64)
# For each byte, the positions of its set bits first.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int32)


@intrinsic
def transpose_block(_: Any, source: Any, stride: Any, target: Any, target_stride: Any) -> Any:
    """Copy a LANES x LANES block, transposed, through registers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def row(pointer: Any, step: Any, index: int) -> Any:
            return vector_at(builder, pointer, builder.mul(step, _I64(index)), LANES)

        rows = [builder.load(row(values[0], values[1], index), align=4) for index in range(LANES)]
        half = LANES // 2
        zips = [integers([base + i // 2 + i % 2 * LANES for i in range(LANES)]) for base in (0, half)]
        # Interleaving the top half with the bottom half log2(LANES) times is a transposition.
        for _ in range(half.bit_length()):
            rows = [builder.shuffle_vector(rows[i], rows[i + half], lanes) for i in range(half) for lanes in zips]
        for index, vector in enumerate(rows):
            builder.store(vector, row(values[2], values[3], index), align=4)

    return types.void(source, types.int64, target, types.int64), emit


def _nonzero(builder: Any, vector: Any) -> tuple[Any, Any]:
    """Which lanes have a bit set other than the sign, and how many. So NaN counts, and so does a pair of pixels."""
    magnitudes = builder.and_(builder.bitcast(vector, ir.VectorType(INT, LANES)), integers([2**31 - 1] * LANES))
    mask = builder.icmp_unsigned("!=", magnitudes, integers([0] * LANES))
    return mask, builder.zext(builder.bitcast(mask, ir.IntType(LANES)), _I64)


@intrinsic
def count_nonzeros(_: Any, vector: Any) -> Any:
    return types.int64(vector), lambda context, builder, signature, values: builder.ctpop(_nonzero(builder, *values)[1])


@intrinsic
def store_nonzeros(_: Any, vector: Any, first: Any, step: Any, kept: Any, places: Any) -> Any:
    """Write the non-zero lanes to `kept`, and `first + lane * step` for each to `places`. Both get LANES elements."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        mask, bits = _nonzero(builder, values[0])
        whole, lanes = ir.VectorType(INT, LANES), integers(range(LANES))
        if HAS_AVX2 and not WIDE_REGISTERS:  # it has no instruction for this, but a table makes it a permutation
            kind = types.Array(types.int32, 2, "C")
            table = context.make_array(kind)(context, builder, context.make_constant_array(builder, kind, _SET_BITS))
            lanes = builder.load(builder.gep(builder.bitcast(table.data, whole.as_pointer()), [bits]), align=4)
            squeezed = call(builder, "llvm.x86.avx2.permps", values[0].type, values[0], lanes)
        else:
            name = f"llvm.experimental.vector.compress.v{LANES}i32"
            sources, rest = (builder.bitcast(values[0], whole), lanes), ir.Constant(whole, ir.Undefined)
            squeezed, lanes = (call(builder, name, whole, source, mask, rest) for source in sources)
        offsets = builder.add(builder.mul(lanes, spread(builder, values[2], LANES)), spread(builder, values[1], LANES))
        for result, pointer in ((squeezed, values[3]), (offsets, values[4])):
            builder.store(result, builder.bitcast(pointer, result.type.as_pointer()), align=4)

    return types.void(vector, types.int32, types.int32, kept, places), emit
