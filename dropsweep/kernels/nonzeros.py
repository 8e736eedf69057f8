"""Counting and listing the non-zeros in rows of a product's left operand.

A step of a row is one float or, if the row is of bytes, a pair of pixels widened to 16 bits each.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dropsweep.kernels.blocks import PANEL
from dropsweep.kernels.cpu import HAS_AVX2, LANES, SKIPPING, WIDE_REGISTERS
from dropsweep.kernels.jit import inlined, inner
from dropsweep.kernels.memory import int32s, shift
from dropsweep.kernels.vectors import INT, call, integers, spread

_SHORT = ir.IntType(16)
_LONG = ir.IntType(64)
_ALL_BUT_THE_SIGN = 2**31 - 1
# For each byte, the positions of its set bits, and then those of the others.
_IS_CLEAR = ~np.arange(256)[:, None] >> np.arange(8) & 1
_SET_BITS = np.argsort(_IS_CLEAR, kind="stable").astype(np.int32)
_THEIR_PLACES = (_SET_BITS * PANEL).astype(np.int16)


def _load_steps(builder: Any, line: Any, step: Any, count: int) -> Any:
    """As integers: a CPU that flushes denormal floats would take many a pair of pixels for 0."""
    result = ir.VectorType(INT, count)
    if line.type.pointee != ir.IntType(8):
        pointer = builder.bitcast(builder.gep(line, [step]), result.as_pointer())
        return builder.load(pointer, align=4)
    pixels = ir.VectorType(ir.IntType(8), 2 * count)
    pointer = builder.bitcast(builder.gep(line, [builder.add(step, step)]), pixels.as_pointer())
    widened = builder.zext(builder.load(pointer, align=1), ir.VectorType(_SHORT, 2 * count))
    return builder.bitcast(widened, result)


def _which_are_nonzero(builder: Any, steps: Any) -> tuple[Any, Any]:
    """As a mask, and as the bits of an integer."""
    sizes = builder.and_(steps, integers([_ALL_BUT_THE_SIGN] * LANES))
    mask = builder.icmp_unsigned("!=", sizes, integers([0] * LANES))
    return mask, builder.zext(builder.bitcast(mask, ir.IntType(LANES)), _LONG)


def _look_up(context: Any, builder: Any, table: np.ndarray, row: Any) -> Any:
    kind = context.typing_context.resolve_value_type(table)
    constant = context.make_constant_array(builder, kind, table)
    stored = context.make_array(kind)(context, builder, constant)
    whole_row = ir.VectorType(ir.IntType(8 * table.itemsize), table.shape[1])
    rows = builder.bitcast(stored.data, whole_row.as_pointer())
    return builder.load(builder.gep(rows, [row]), align=table.itemsize)


@intrinsic
def _bits_of_step(_: Any, line: Any, step: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        line, step = values
        return builder.bitcast(_load_steps(builder, line, step, count=1), INT)

    return types.int32(line, types.int64), emit


@intrinsic
def _count_nonzeros(_: Any, line: Any, step: Any) -> Any:
    """Among LANES steps."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        line, step = values
        steps = _load_steps(builder, line, step, LANES)
        _, bits = _which_are_nonzero(builder, steps)
        return builder.ctpop(bits)

    return types.int64(line, types.int64), emit


@intrinsic
def _store_nonzeros(_: Any, line: Any, step: Any, kept: Any, places: Any) -> Any:
    """Write the non-zeros among LANES steps to `kept`, and their places to `places`.

    Both get LANES elements. Returns how many of them count.
    """
    shorts = ir.VectorType(_SHORT, LANES)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        line, step, kept, places = values
        steps = _load_steps(builder, line, step, LANES)
        mask, bits = _which_are_nonzero(builder, steps)
        if HAS_AVX2 and not WIDE_REGISTERS:
            # It has no instruction for this, but a table makes it a permutation.
            lanes = _look_up(context, builder, _SET_BITS, bits)
            squeezed = call(builder, "llvm.x86.avx2.permd", steps.type, steps, lanes)
            offsets = _look_up(context, builder, _THEIR_PLACES, bits)
        else:
            name = f"llvm.experimental.vector.compress.v{LANES}i32"
            rest = ir.Constant(steps.type, ir.Undefined)
            squeezed = call(builder, name, steps.type, steps, mask, rest)
            every_offset = integers(range(0, LANES * PANEL, PANEL))
            kept_offsets = call(builder, name, steps.type, every_offset, mask, rest)
            offsets = builder.trunc(kept_offsets, shorts)
        first = builder.trunc(builder.mul(step, _LONG(PANEL)), _SHORT)
        their_places = builder.add(offsets, spread(builder, first, LANES))
        builder.store(squeezed, builder.bitcast(kept, steps.type.as_pointer()), align=4)
        builder.store(their_places, builder.bitcast(places, shorts.as_pointer()), align=2)
        return builder.ctpop(bits)

    return types.int64(line, types.int64, kept, places), emit


@inner
def density(left: Any, stride: int, rows: int, steps: int) -> float:
    """The share of non-zeros, judged by a few rows."""
    count = 0
    sampled = range(0, rows, max(1, rows // 8))
    whole = steps & -LANES
    for row in sampled:
        line = shift(left, row * stride)
        for step in range(0, whole, LANES):
            count += _count_nonzeros(line, step)
        for step in range(whole, steps):
            count += _bits_of_step(line, step) & _ALL_BUT_THE_SIGN != 0
    return count / (len(sampled) * steps)


@inlined
def is_worth_compressing(left: Any, stride: int, rows: int, steps: int, width: int) -> bool:
    """For a product with `width` columns."""
    if width < SKIPPING.narrowest:
        return False
    # Compressing costs the same however few panels it serves.
    densest = SKIPPING.densest - SKIPPING.listing / width
    return density(left, stride, rows, steps) < densest


@inner
def compress(left: Any, stride: int, rows: int, steps: int, values: Any, places: Any) -> None:
    """List the non-zeros, and the place of each one's row in a panel.

    A place of -1 ends each row's list.
    """
    count = 0
    whole = steps & -LANES
    for row in range(rows):
        line = shift(left, row * stride)
        for step in range(0, whole, LANES):
            count += _store_nonzeros(line, step, shift(values, count), shift(places, count))
        for step in range(whole, steps):
            bits = _bits_of_step(line, step)
            int32s(values)[count] = bits
            places[count] = step * PANEL
            count += bits & _ALL_BUT_THE_SIGN != 0
        places[count] = -1
        count += 1
