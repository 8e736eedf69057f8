"""The inner loops of a product.

Each takes a block of the left operand times a panel, with the sums held in registers.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dropsweep.kernels.blocks import PANEL
from dropsweep.kernels.cpu import WIDE_REGISTERS
from dropsweep.kernels.halves import multiply_add_pairs
from dropsweep.kernels.jit import inner, variant
from dropsweep.kernels.memory import prefetch, shift
from dropsweep.kernels.vectors import (
    integers_to_floats,
    load,
    multiply,
    multiply_add,
    store,
    zeros,
)

TILE_ROWS = 6  # of the widest tile, they fill 24 of AVX-512's 32 registers, or 12 of AVX2's 16
ROWS_AHEAD = 6


class Target(NamedTuple):
    """Where sums go: out = keep * base + factors * sums."""

    out: Any
    stride: int
    base: Any  # not read if `keep` is 0
    base_stride: int
    keep: Any  # float32
    factors: Any  # one for each column
    columns: int
    scratch: Any  # for TILE_ROWS rows of a panel


@inner
def _finish_ragged(out: Any, base: Any, keep: float, sums: Any, count: int) -> None:
    for column in range(count):
        out[column] = keep * base[column] + sums[column] if keep else sums[column]


@cache
def finisher(width: int) -> Any:
    @variant(width)
    def finish(sums: Any, target: Target, row: int, column: int) -> None:
        out = shift(target.out, row * target.stride + column)
        base = shift(target.base, row * target.base_stride + column)
        for line in range(0, width, 16):
            prefetch(out, ROWS_AHEAD * target.stride + line)
        sums = multiply(sums, load(target.factors, column, width))
        if column + width > target.columns:
            store(target.scratch, 0, sums)
            _finish_ragged(out, base, target.keep, target.scratch, target.columns - column)
        elif target.keep:
            store(out, 0, multiply_add(target.keep, load(base, 0, width), sums))
        else:
            store(out, 0, sums)

    return finish


def _dense_tiles(width: int, paired: bool) -> Any:
    accumulate, finish = multiply_add_pairs if paired else multiply_add, finisher(width)

    @variant(width, paired)
    def run(
        left: Any, stride: int, rows: int, steps: int, panel: Any, column: int, target: Target
    ) -> None:
        last = (rows - 1) * stride
        for top in range(0, rows, TILE_ROWS):
            # A ragged last tile computes the last row again in place of the rows that it lacks.
            r0 = top * stride
            r1, r2, r3 = (
                min(r0 + stride, last),
                min(r0 + 2 * stride, last),
                min(r0 + 3 * stride, last),
            )
            r4, r5 = min(r0 + 4 * stride, last), min(r0 + 5 * stride, last)
            c0 = c1 = c2 = c3 = c4 = c5 = zeros(width)
            for step in range(steps):
                b = load(panel, step * PANEL + column, width)
                c0 = accumulate(left[r0 + step], b, c0)
                c1 = accumulate(left[r1 + step], b, c1)
                c2 = accumulate(left[r2 + step], b, c2)
                c3 = accumulate(left[r3 + step], b, c3)
                c4 = accumulate(left[r4 + step], b, c4)
                c5 = accumulate(left[r5 + step], b, c5)
            store(target.scratch, 0, c0)
            store(target.scratch, width, c1)
            store(target.scratch, 2 * width, c2)
            store(target.scratch, 3 * width, c3)
            store(target.scratch, 4 * width, c4)
            store(target.scratch, 5 * width, c5)
            for row in range(min(TILE_ROWS, rows - top)):
                sums = load(target.scratch, row * width, width)
                finish(integers_to_floats(sums) if paired else sums, target, top + row, column)

    return run


def _sparse_rows(width: int, paired: bool) -> Any:
    accumulate = multiply_add_pairs if paired else multiply_add
    finish = finisher(width)

    @variant(width, paired)
    def run(values: Any, places: Any, rows: int, panel: Any, target: Target) -> None:
        at = 0
        for row in range(rows):
            even = odd = zeros(width)
            # Given a count, LLVM would unroll this, which doubles the mispredicted branches.
            while places[at] >= 0:
                even = accumulate(values[at], load(panel, places[at], width), even)
                at += 1
                # AVX-512 holds a panel's sums in four registers, too few to hide the latency of an
                # addition.
                if WIDE_REGISTERS and places[at] >= 0:
                    odd = accumulate(values[at], load(panel, places[at], width), odd)
                    at += 1
            if paired:
                even = integers_to_floats(even)
                odd = integers_to_floats(odd)
            sums = multiply_add(1, odd, even) if WIDE_REGISTERS else even
            finish(sums, target, row, np.int64(0))
            at += 1

    return run


def _panel_kernels(paired: bool) -> tuple[Any, Any]:
    rows_64, rows_32 = (_sparse_rows(width, paired) for width in (64, 32))
    tiles_64, tiles_32, tiles_16 = (_dense_tiles(width, paired) for width in (64, 32, 16))

    @variant(paired)
    def dense(left: Any, stride: int, rows: int, steps: int, panel: Any, target: Target) -> None:
        column = np.int64(0)  # Numba would compile the tiles once more for a literal
        while column < target.columns:
            if WIDE_REGISTERS and target.columns - column > 48:
                tiles_64(left, stride, rows, steps, panel, column, target)
                column += 64
            elif WIDE_REGISTERS and target.columns - column > 16:
                tiles_32(left, stride, rows, steps, panel, column, target)
                column += 32
            else:
                tiles_16(left, stride, rows, steps, panel, column, target)
                column += 16

    @variant(paired)
    def sparse(values: Any, places: Any, rows: int, panel: Any, target: Target) -> None:
        if target.columns > 32:
            rows_64(values, places, rows, panel, target)
        else:
            rows_32(values, places, rows, panel, target)

    return dense, sparse


dense_floats, sparse_floats = _panel_kernels(paired=False)
dense_pairs, sparse_pairs = _panel_kernels(paired=True)
