"""A chunk of each of a patch's three runs, held in registers.

It is a tuple of vectors, as LLVM would take one vector of such a length apart into single floats.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dropsweep.kernels.cpu import LANES
from dropsweep.kernels.maps import SIDE
from dropsweep.kernels.vectors import Vector, call, spread, vector_at


def _places(builder: Any, pointer: Any, line: Any, patch: types.UniTuple) -> list[Any]:
    """A pointer to each vector, for runs that are `line` elements apart."""
    width = patch.dtype.width
    places = []
    for row in range(SIDE):
        run = builder.gep(pointer, [builder.mul(line, line.type(row))])
        for piece in range(patch.count // SIDE):
            places.append(vector_at(builder, run, line.type(piece * width), width))
    return places


@intrinsic(prefer_literal=True)
def load_patch(_: Any, pointer: Any, line: Any, chunk: Any) -> Any:
    width = min(chunk.literal_value, LANES)
    patch = types.UniTuple(Vector(width), SIDE * chunk.literal_value // width)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = _places(builder, values[0], values[1], patch)
        return cgutils.pack_array(builder, [builder.load(place, align=4) for place in places])

    return patch(pointer, types.int64, chunk), emit


@intrinsic
def store_patch(_: Any, pointer: Any, line: Any, patch: Any) -> Any:
    """Where the chunks of a narrow image overlap, the later run counts."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        places = _places(builder, values[0], values[1], patch)
        for vector, place in zip(cgutils.unpack_tuple(builder, values[2]), places, strict=True):
            builder.store(vector, place, align=4)

    return types.void(pointer, types.int64, patch), emit


@intrinsic
def multiply_add_patch(_: Any, scalar: Any, patch: Any, total: Any) -> Any:
    """scalar * patch + total"""
    width = patch.dtype.width

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factor = spread(builder, values[0], width)
        vectors = cgutils.unpack_tuple(builder, values[1])
        totals = cgutils.unpack_tuple(builder, values[2])
        sums = [
            call(builder, f"llvm.fmuladd.v{width}f32", factor.type, factor, vector, so_far)
            for vector, so_far in zip(vectors, totals, strict=True)
        ]
        return cgutils.pack_array(builder, sums)

    return patch(types.float32, patch, total), emit
