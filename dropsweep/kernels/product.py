"""A matrix product that skips the zeros of its left operand when there are enough of them."""

from typing import Any

import numpy as np
from numba import boolean, float32

from dropsweep.kernels import tiles
from dropsweep.kernels.blocks import PANEL, SLAB, copy_floats, transpose
from dropsweep.kernels.cpu import SKIPPING
from dropsweep.kernels.jit import entry, inlined, inner
from dropsweep.kernels.memory import address_of, floats, shift, uint8s
from dropsweep.kernels.nonzeros import compress, density
from dropsweep.kernels.operands import (
    BAND,
    COLUMNS,
    PIXELS,
    ROWS,
    WORKSPACE,
    Buffers,
    Matrix,
    buffers_in,
    rows_of,
    target_at,
)
from dropsweep.kernels.rounding import pair_pixels, pair_weights


@inlined
def _is_worth_compressing(block: Any, stride: int, rows: int, steps: int, width: int) -> bool:
    if width < SKIPPING.narrowest:
        return False
    # Compressing costs the same however few panels it serves.
    densest = SKIPPING.densest - SKIPPING.listing / width
    return density(block, stride, rows, steps) < densest


@inlined
def _fill_panel(
    right: Matrix, begin: int, first: int, steps: int, columns: int, buffers: Buffers
) -> None:
    if right.layout == ROWS:
        source = shift(floats(right.address), begin * right.stride + first)
        copy_floats(source, right.stride, steps, columns, buffers.panel)
    else:
        source = shift(floats(right.address), first * right.stride + begin)
        transpose(source, right.stride, columns, steps, buffers.panel, np.int64(PANEL))


@inner
def multiply(
    left: Matrix,
    right: Matrix,
    shape: tuple[int, int, int],
    factor: float,
    out: int,
    keep: float,
    base: Matrix,
    work: int,
) -> None:
    """out = factor * left @ right + keep * base, for `shape` = (rows, depth, width).

    `base` may be `out`. Only `left` may be PIXELS. They need AVX2, and COLUMNS on the right, which
    are then rounded to 16 bits.
    """
    rows, depth, width = shape
    buffers = buffers_in(work, rows)
    panel, factors = buffers.panel, buffers.column_factors
    values, places = buffers.values, buffers.places
    result = Matrix(out, width, ROWS)
    paired = left.layout == PIXELS
    reach = 2 * SLAB if paired else SLAB
    for column in range(PANEL):
        factors[column] = factor
    for top in range(0, rows, BAND):
        height = min(BAND, rows - top)
        for begin in range(0, depth, reach):
            span = min(reach, depth - begin)
            if paired:
                steps = (span + 1) // 2
                pixels = uint8s(left.address + top * left.stride + begin)
                band, stride = buffers.band, SLAB
                sparse = _is_worth_compressing(pixels, left.stride, height, steps, width)
                if sparse:
                    compress(pixels, left.stride, height, steps, values, places)
                else:
                    pair_pixels(pixels, left.stride, height, span, band)
            else:
                steps = span
                band, stride = rows_of(left, top, begin, height, steps, buffers.band)
                sparse = _is_worth_compressing(band, stride, height, steps, width)
                if sparse:
                    compress(band, stride, height, steps, values, places)

            # Each slab after the first adds to what is there.
            so_far, kept = (result, 1.0) if begin else (base, keep)
            for first in range(0, width, PANEL):
                columns = min(PANEL, width - first)
                target = target_at(result, so_far, kept, top, first, columns, buffers)
                if paired:
                    weights = shift(floats(right.address), first * right.stride + begin)
                    strip = buffers.strip
                    pair_weights(
                        weights, right.stride, columns, span, strip, panel, factor, factors
                    )
                    if sparse:
                        tiles.sparse_pairs(values, places, height, panel, target)
                    else:
                        tiles.dense_pairs(band, stride, height, steps, panel, target)
                else:
                    _fill_panel(right, begin, first, steps, columns, buffers)
                    if sparse:
                        tiles.sparse_floats(values, places, height, panel, target)
                    else:
                        tiles.dense_floats(band, stride, height, steps, panel, target)


@entry(float32[:, ::1], boolean, float32[:, ::1], boolean, float32[::1], float32[::1])
def _product(
    left: np.ndarray,
    flip_left: bool,
    right: np.ndarray,
    flip_right: bool,
    bias: np.ndarray,
    work: np.ndarray,
) -> np.ndarray:
    rows, depth = left.shape[::-1] if flip_left else left.shape
    right_depth, width = right.shape[::-1] if flip_right else right.shape
    if depth != right_depth or not depth or (len(bias) and len(bias) != width):
        raise ValueError("the operands of a matrix product do not fit together")
    spare = np.empty(rows * width + 16, np.float32)
    # The result starts on a cache line.
    out = spare[-address_of(spare) % 64 // 4 :][: rows * width].reshape(rows, width)
    multiply(
        Matrix(address_of(left), left.shape[1], COLUMNS if flip_left else ROWS),
        Matrix(address_of(right), right.shape[1], COLUMNS if flip_right else ROWS),
        (rows, depth, width),
        1.0,
        address_of(out),
        1.0 if len(bias) else 0.0,
        Matrix(address_of(bias), 0, ROWS),
        address_of(work),
    )
    return out


def product(
    left: np.ndarray, flip_left: bool, right: np.ndarray, flip_right: bool, bias: np.ndarray
) -> np.ndarray:
    """left @ right + bias, with each operand transposed first if its flag is set.

    `bias` may be empty.
    """
    return _product(left, flip_left, right, flip_right, bias, np.empty(WORKSPACE, np.float32))
