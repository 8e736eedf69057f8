"""A matrix product that skips the zeros of its left operand when there are enough of them."""

import numpy as np
from numba import boolean, float32

from dropsweep.kernels import tiles
from dropsweep.kernels.blocks import PANEL, SLAB, copy_floats, transpose
from dropsweep.kernels.jit import entry, inlined, inner
from dropsweep.kernels.memory import address_of, floats, shift
from dropsweep.kernels.nonzeros import compress, is_worth_compressing
from dropsweep.kernels.operands import (
    BAND,
    COLUMNS,
    ROWS,
    WORKSPACE,
    Buffers,
    Matrix,
    buffers_in,
    rows_of,
    target_at,
)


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

    Both operands are floats. `base` may be `out`.
    """
    rows, depth, width = shape
    buffers = buffers_in(work, rows)
    panel, values, places = buffers.panel, buffers.values, buffers.places
    result = Matrix(out, width, ROWS)
    for column in range(PANEL):
        buffers.column_factors[column] = factor
    for top in range(0, rows, BAND):
        height = min(BAND, rows - top)
        for begin in range(0, depth, SLAB):
            steps = min(SLAB, depth - begin)
            band, stride = rows_of(left, top, begin, height, steps, buffers.band)
            is_sparse = is_worth_compressing(band, stride, height, steps, width)
            if is_sparse:
                compress(band, stride, height, steps, values, places)

            # Each slab after the first adds to what is there.
            so_far, kept = (result, 1.0) if begin else (base, keep)
            for first in range(0, width, PANEL):
                columns = min(PANEL, width - first)
                _fill_panel(right, begin, first, steps, columns, buffers)
                target = target_at(result, so_far, kept, top, first, columns, buffers)
                if is_sparse:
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
