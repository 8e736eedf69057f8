"""Vectors whose lanes each hold two 16-bit integers, a low half and a high one. They need AVX2."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dropsweep.kernels.cpu import LANES, WIDE_REGISTERS
from dropsweep.kernels.vectors import INT, call, integers, joined, spread

PRODUCT_UNIT = 2**15  # of `multiply_add_halves`
_HALVES = ir.VectorType(ir.IntType(16), 2 * LANES)  # one register


def _register_by_register(builder: Any, values: Any, accumulate: Any) -> Any:
    """`accumulate(factor, part, sums)` for each register of a scalar, a vector and a total."""
    scalar, vector, total = values
    factor = builder.bitcast(spread(builder, scalar, LANES), _HALVES)
    results = []
    for first in range(0, vector.type.count, LANES):
        lanes = integers(range(first, first + LANES))
        part = builder.shuffle_vector(vector, vector, lanes)
        sums = builder.shuffle_vector(total, total, lanes)
        results.append(accumulate(factor, builder.bitcast(part, _HALVES), sums))
    return builder.bitcast(joined(builder, results), total.type)


@intrinsic
def multiply_add_pairs(_: Any, scalar: Any, vector: Any, total: Any) -> Any:
    """Multiply low halves and high halves, and add both products to the lane's int32 total."""
    name = "llvm.x86.avx512.pmaddw.d.512" if WIDE_REGISTERS else "llvm.x86.avx2.pmadd.wd"
    kind = ir.VectorType(INT, LANES)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def accumulate(factor: Any, part: Any, sums: Any) -> Any:
            products = call(builder, name, kind, factor, part)
            return builder.add(products, builder.bitcast(sums, kind))

        return _register_by_register(builder, values, accumulate)

    return vector(types.float32, vector, total), emit


@intrinsic
def multiply_add_halves(_: Any, scalar: Any, vector: Any, total: Any) -> Any:
    """Add scalar * vector / PRODUCT_UNIT, rounded, to `total`. Each half is a number of its own."""
    name = "llvm.x86.avx512.pmul.hr.sw.512" if WIDE_REGISTERS else "llvm.x86.avx2.pmul.hr.sw"

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def accumulate(factor: Any, part: Any, sums: Any) -> Any:
            products = call(builder, name, _HALVES, factor, part)
            return builder.add(products, builder.bitcast(sums, _HALVES))

        return _register_by_register(builder, values, accumulate)

    return vector(types.float32, vector, total), emit


@intrinsic
def halves_to_floats(_: Any, vector: Any) -> Any:
    """Two vectors: the numbers of the first lanes, and those of the others."""
    width = vector.width

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves = builder.bitcast(values[0], ir.VectorType(ir.IntType(16), 2 * width))
        parts = []
        for first in (0, width):
            part = builder.shuffle_vector(halves, halves, integers(range(first, first + width)))
            parts.append(builder.sitofp(part, values[0].type))
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(vector, 2)(vector), emit
