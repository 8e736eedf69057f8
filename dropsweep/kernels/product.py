"""A matrix product that skips the zeros of its left operand when there are enough of them."""

from typing import Any, NamedTuple

import numpy as np
from numba import boolean, float32

from dropsweep.kernels import blocks, tiles
from dropsweep.kernels.blocks import PANEL, SLAB
from dropsweep.kernels.cpu import LANES, SKIPPING
from dropsweep.kernels.jit import entry, inlined, inner
from dropsweep.kernels.memory import address_of, floats, int32s, shift

BAND = 512  # rows of the left operand at a time, which bounds the workspace
# In floats: a panel, a strip of weights as pairs, the factors, a tile, and a band with its
# compressed form.
_STRIP = SLAB * PANEL
_FACTORS = _STRIP + LANES * SLAB
_TILE = _FACTORS + BAND
_BAND = _TILE + tiles.TILE_ROWS * PANEL
WORKSPACE = _BAND + 3 * (BAND * (SLAB + 1) + PANEL) + 16

ROWS, COLUMNS, PIXELS = range(3)


class Matrix(NamedTuple):
    address: int
    stride: int  # in elements
    # ROWS or COLUMNS of floats, or rows of PIXELS: bytes, followed by PANEL more that may be read.
    # Pixels need AVX2, and COLUMNS as the other operand, which are then rounded to 16 bits.
    layout: int


@inlined
def _is_worth_compressing(band: Any, stride: int, rows: int, steps: int, width: int) -> bool:
    if width < SKIPPING.narrowest:
        return False
    # Compressing costs the same however few panels it serves.
    densest = SKIPPING.densest - SKIPPING.listing / width
    return blocks.density(band, stride, rows, steps) < densest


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

    `base` may be `out`.
    """
    rows, depth, width = shape
    panel = floats((work + 63) & -64)  # on a cache line, so that no vector straddles two
    strip = shift(panel, _STRIP)
    factors = shift(panel, _FACTORS)
    room = min(rows, BAND) * (SLAB + 1) + PANEL
    copy, values, places = (
        shift(panel, _BAND),
        shift(panel, _BAND + room),
        int32s(shift(panel, _BAND + 2 * room)),
    )
    paired = left.layout == PIXELS or right.layout == PIXELS
    reach = 2 * SLAB if paired else SLAB
    for column in range(PANEL):
        factors[column] = factor
    for top in range(0, rows, BAND):
        height = min(BAND, rows - top)
        for begin in range(0, depth, reach):
            span = min(reach, depth - begin)
            band, stride, steps = copy, SLAB, (span + 1) // 2 if paired else span
            if left.layout == PIXELS:
                blocks.pair_pixels(
                    left.address + top * left.stride + begin, left.stride, height, span, band
                )
            elif left.layout == COLUMNS:
                source = shift(floats(left.address), begin * left.stride + top)
                source_stride = left.stride
                if paired:
                    blocks.pair_down_columns(
                        source, source_stride, span, height, values, factor, factors
                    )
                    source, source_stride = values, height
                blocks.transpose(source, source_stride, steps, height, band, stride)
            else:
                band, stride = shift(floats(left.address), top * left.stride + begin), left.stride
            sparse = _is_worth_compressing(band, stride, height, steps, width)
            if sparse:
                blocks.compress(band, stride, height, steps, values, places)

            for first in range(0, width, PANEL):
                columns = min(PANEL, width - first)
                if right.layout == COLUMNS:
                    source, source_stride = (
                        shift(floats(right.address), first * right.stride + begin),
                        right.stride,
                    )
                    if paired:
                        blocks.pair_along_rows(
                            source, source_stride, columns, span, strip, panel, factor, factors
                        )
                    else:
                        panel_stride = np.int64(PANEL)
                        blocks.transpose(source, source_stride, columns, steps, panel, panel_stride)
                elif right.layout == PIXELS:
                    blocks.pair_pixel_rows(
                        right.address + begin * right.stride + first, right.stride, span, panel
                    )
                else:
                    source = shift(floats(right.address), begin * right.stride + first)
                    blocks.copy_floats(source, right.stride, steps, columns, panel)

                # Each slab after the first adds to what is there.
                so_far, kept = (Matrix(out, width, ROWS), 1.0) if begin else (base, keep)
                target = tiles.Target(
                    shift(floats(out), top * width + first),
                    width,
                    shift(floats(so_far.address), top * so_far.stride + first),
                    so_far.stride,
                    np.float32(kept),
                    factors,
                    right.layout == PIXELS,
                    columns,
                    shift(panel, _TILE),
                )
                if sparse and columns > 16:
                    if paired:
                        tiles.sparse_pairs(values, places, height, panel, target)
                    else:
                        tiles.sparse_floats(values, places, height, panel, target)
                elif paired:
                    tiles.dense_pairs(band, stride, height, steps, panel, target)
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
