"""Transposing a block by moving lanes about."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dropsweep.kernels.cpu import LANES
from dropsweep.kernels.vectors import integers, joined, vector_at

QUAD = 4  # the floats in 128 bits
_I64 = ir.IntType(64)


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
