"""A sparse matrix product whose sums are 16-bit integers. It needs AVX2.

A register holds twice as many of those as of floats. The price is an error of about a thousandth
of a row's results, which a gradient can bear: that of a batch is far noisier anyway.

The right operand is taken as fractions below 1 in size. No sum can then overflow, as the sizes in
each row of the left operand are made to add up to less than 2**15.
"""

import math
from typing import Any

import numpy as np

from dropsweep.kernels.blocks import PANEL, SLAB
from dropsweep.kernels.halves import PRODUCT_UNIT, halves_to_floats, multiply_add_halves
from dropsweep.kernels.jit import inlined, inner, variant
from dropsweep.kernels.memory import floats, shift, uint8s
from dropsweep.kernels.nonzeros import compress
from dropsweep.kernels.operands import (
    BAND,
    PIXELS,
    ROWS,
    Buffers,
    Matrix,
    buffers_in,
    rows_of,
    target_at,
)
from dropsweep.kernels.rounding import halve_floats, halve_pixels, round_by_totals
from dropsweep.kernels.tiles import Target, finisher
from dropsweep.kernels.vectors import filled, load, multiply, zeros

_COLUMNS_A_PANEL = 2 * PANEL


def _sparse_rows(lanes: int) -> Any:
    finish = finisher(lanes)

    @variant(lanes)
    def run(buffers: Buffers, rows: int, target: Target, only_adds: bool) -> None:
        values, places, panel = buffers.values, buffers.places, buffers.panel
        at = 0
        for row in range(rows):
            unit = buffers.row_factors[row]
            # In a small batch, many of a layer's units have no gradient at all.
            if only_adds and places[at] < 0 and math.isfinite(unit):
                at += 1
                continue
            sums = zeros(lanes)
            while places[at] >= 0:
                sums = multiply_add_halves(values[at], load(panel, places[at], lanes), sums)
                at += 1
            at += 1

            first_columns, last_columns = halves_to_floats(sums)
            units = filled(unit, lanes)
            finish(multiply(first_columns, units), target, row, np.int64(0))
            if target.columns > lanes:
                finish(multiply(last_columns, units), target, row, np.int64(lanes))

    return run


_rows_64, _rows_32, _rows_16 = (_sparse_rows(lanes) for lanes in (64, 32, 16))


@inlined
def _fill_panel(
    right: Matrix, begin: int, first: int, steps: int, columns: int, buffers: Buffers
) -> None:
    corner = begin * right.stride + first
    if right.layout == PIXELS:
        pixels = uint8s(right.address + corner)
        halve_pixels(pixels, right.stride, steps, columns, buffers.panel, buffers.column_factors)
    else:
        source = shift(floats(right.address), corner)
        halve_floats(source, right.stride, steps, columns, buffers.panel, buffers.column_factors)


@inner
def multiply_roughly(
    left: Matrix,
    right: Matrix,
    shape: tuple[int, int, int],
    factor: float,
    out: int,
    keep: float,
    base: Matrix,
    work: int,
) -> None:
    """As `product.multiply`, for floats on the left, and ROWS or PIXELS on the right."""
    rows, depth, width = shape
    buffers = buffers_in(work, rows)
    result = Matrix(out, width, ROWS)
    row_factor = factor * PRODUCT_UNIT
    for top in range(0, rows, BAND):
        height = min(BAND, rows - top)
        for begin in range(0, depth, SLAB):
            steps = min(SLAB, depth - begin)
            source, stride = rows_of(left, top, begin, height, steps, buffers.values)
            band = buffers.band
            round_by_totals(source, stride, height, steps, band, row_factor, buffers.row_factors)
            compress(band, np.int64(SLAB), height, steps, buffers.values, buffers.places)

            # Each slab after the first adds to what is there.
            so_far, kept = (result, 1.0) if begin else (base, keep)
            only_adds = kept == 1 and so_far.address == out
            for first in range(0, width, _COLUMNS_A_PANEL):
                columns = min(_COLUMNS_A_PANEL, width - first)
                _fill_panel(right, begin, first, steps, columns, buffers)
                target = target_at(result, so_far, kept, top, first, columns, buffers)
                if columns > 64:
                    _rows_64(buffers, height, target, only_adds)
                elif columns > 32:
                    _rows_32(buffers, height, target, only_adds)
                else:
                    _rows_16(buffers, height, target, only_adds)
