"""A matrix product that skips the zeros of its left operand when there are enough of them.

The right operand is copied a panel of columns at a time into a small contiguous buffer that stays in cache.
"""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from dropsweep.kernels.jit import inner
from dropsweep.kernels.vectors import (
    LANES,
    WIDE_REGISTERS,
    add,
    count_bits,
    load,
    multiply_add,
    nonzero_bits,
    store,
    transpose_block,
    zeros,
)

PANEL = 64
TILE_ROWS = 6
# The sparse kernel jumps about in a panel, so it takes this many of its rows at a time: 32 KiB, for the L1 cache.
SLAB = 128
# The share of non-zeros at which the two kernels take about the same time.
SPARSE_BELOW = 0.33 if WIDE_REGISTERS else 0.45


@inner
def _aligned(size: int) -> np.ndarray:
    """Floats that start on a cache line, so that no vector load straddles two."""
    spare = np.empty(size + 16, np.float32)
    skip = (64 - np.int64(spare.ctypes.data) % 64) % 64 // 4
    return spare[skip : skip + size]


@inner
def _transpose_rows(source: np.ndarray, first: int, count: int, target: np.ndarray) -> None:
    """target[:, :count] = source[first : first + count].T"""
    depth, stride = target.shape
    whole_rows, whole_depth = count - count % LANES, depth - depth % LANES
    for row in range(0, whole_rows, LANES):
        for k in range(0, whole_depth, LANES):
            transpose_block(source, (first + row) * depth + k, depth, target, k * stride + row, stride)
    for row in range(count):
        for k in range(whole_depth if row < whole_rows else 0, depth):
            target[np.uint64(k), np.uint64(row)] = source[np.uint64(first + row), np.uint64(k)]


@inner
def _copy_columns(source: np.ndarray, first: int, count: int, panel: np.ndarray) -> None:
    """panel[:, :count] = source[:, first : first + count]"""
    depth, stride = source.shape
    for k in range(depth):
        start = k * stride + first
        # Reading on into the next row only fills lanes whose sums are thrown away.
        if start + PANEL <= source.size:
            store(panel, k * PANEL, load(source, start, PANEL))
        else:
            for column in range(count):
                panel[k, column] = source[k, first + column]


@inner
def _count_nonzeros(matrix: np.ndarray, row_step: int) -> int:
    rows, depth = matrix.shape
    whole, count = depth - depth % LANES, 0
    for row in range(0, rows, row_step):
        for k in range(0, whole, LANES):
            count += count_bits(nonzero_bits(load(matrix, row * depth + k, LANES)))
        for k in range(whole, depth):
            count += matrix[row, k] != 0
    return count


@inner
def _compress(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compressed sparse rows for each SLAB of columns in turn. A column is given as its offset in a panel."""
    rows, depth = matrix.shape
    size = _count_nonzeros(matrix, 1) + 1
    starts = np.zeros((depth + SLAB - 1) // SLAB * rows + 1, np.uint64)
    offsets, values = np.empty(size, np.uint32), np.empty(size, np.float32)
    one, count = np.uint64(1), np.uint64(0)
    for begin in range(0, depth, SLAB):
        end = min(depth, begin + SLAB)
        whole = end - end % PANEL
        for row in range(rows):
            line = matrix[row]
            for first in range(begin, whole, PANEL):
                bits = nonzero_bits(load(line, first, PANEL))
                while bits:
                    k = np.uint64(first) + trailing_zeros(bits)
                    offsets[count], values[count] = k * np.uint64(PANEL), line[k]
                    count += one
                    bits &= bits - one
            for rest in range(whole, end):
                value = line[np.uint64(rest)]
                offsets[count], values[count] = rest * PANEL, value
                count += np.uint64(value != 0)
            starts[begin // SLAB * rows + row + 1] = count
    return starts, offsets, values


@inner
def _sparse_panel(
    starts: np.ndarray, offsets: np.ndarray, values: np.ndarray, panel: np.ndarray, out: np.ndarray, first: int
) -> None:
    one, (rows, stride) = np.uint64(1), out.shape
    for slab in range(0, len(starts) - 1, rows):
        for row in range(rows):
            even, odd = zeros(PANEL), zeros(PANEL)
            at, end = starts[slab + row], starts[slab + row + 1]
            # AVX-512 holds a panel's sums in four registers, too few to hide the latency of an addition.
            while WIDE_REGISTERS and at + one < end:
                even = multiply_add(values[at], load(panel, offsets[at], PANEL), even)
                odd = multiply_add(values[at + one], load(panel, offsets[at + one], PANEL), odd)
                at += one + one
            while at < end:
                even = multiply_add(values[at], load(panel, offsets[at], PANEL), even)
                at += one
            if slab:
                even = add(even, load(out, row * stride + first, PANEL))
            store(out, row * stride + first, add(even, odd))


@njit(inline="always")
def _dense_tiles(left: np.ndarray, panel: np.ndarray, column: int, out: np.ndarray, first: int, width: int) -> None:
    """`width` columns of the product, TILE_ROWS rows at a time. Inlined, which makes `width` a constant."""
    rows, stride = out.shape
    for top in range(0, rows, TILE_ROWS):
        # A ragged last tile computes the last row again in place of the rows that it lacks.
        r0, r1, r2 = top, min(top + 1, rows - 1), min(top + 2, rows - 1)
        r3, r4, r5 = min(top + 3, rows - 1), min(top + 4, rows - 1), min(top + 5, rows - 1)
        a0, a1, a2, a3, a4, a5 = left[r0], left[r1], left[r2], left[r3], left[r4], left[r5]
        c0 = c1 = c2 = c3 = c4 = c5 = zeros(width)
        for k in range(left.shape[1]):
            b = load(panel, k * PANEL + column, width)
            c0 = multiply_add(a0[k], b, c0)
            c1 = multiply_add(a1[k], b, c1)
            c2 = multiply_add(a2[k], b, c2)
            c3 = multiply_add(a3[k], b, c3)
            c4 = multiply_add(a4[k], b, c4)
            c5 = multiply_add(a5[k], b, c5)
        store(out, r0 * stride + first + column, c0)
        store(out, r1 * stride + first + column, c1)
        store(out, r2 * stride + first + column, c2)
        store(out, r3 * stride + first + column, c3)
        store(out, r4 * stride + first + column, c4)
        store(out, r5 * stride + first + column, c5)


@inner
def _dense_panel(left: np.ndarray, panel: np.ndarray, count: int, out: np.ndarray, first: int) -> None:
    """Six rows of the widest tile fill 24 of AVX-512's 32 registers, or 12 of AVX2's 16."""
    column = 0
    while column < count:
        if WIDE_REGISTERS and count - column > 48:
            _dense_tiles(left, panel, column, out, first, 64)
            column += 64
        elif WIDE_REGISTERS and count - column > 16:
            _dense_tiles(left, panel, column, out, first, 32)
            column += 32
        else:
            _dense_tiles(left, panel, column, out, first, 16)
            column += 16


@njit
def product(left: np.ndarray, flip_left: bool, right: np.ndarray, flip_right: bool) -> np.ndarray:
    """left @ right, with each operand transposed first if its flag is set."""
    if flip_left:
        flipped = _aligned(left.size).reshape(left.shape[1], left.shape[0])
        _transpose_rows(left, 0, left.shape[0], flipped)
        left = flipped
    rows, depth = left.shape
    width = right.shape[0] if flip_right else right.shape[1]
    if right.size != depth * width:
        raise ValueError("the operands of a matrix product do not fit together")

    row_step = max(1, rows // 16)
    density = _count_nonzeros(left, row_step) / max(1, depth * len(range(0, rows, row_step)))
    # The sparse kernel works on whole panels, so a narrow product has to be sparser to gain from it.
    sparse = density < SPARSE_BELOW * min(1, width / (2 * PANEL))
    starts, offsets, values = _compress(left if sparse else left[:0])

    out = _aligned(rows * width).reshape(rows, width)
    panel = _aligned(depth * PANEL).reshape(depth, PANEL)
    for first in range(0, width, PANEL):
        count = min(PANEL, width - first)
        # The kernels store whole vectors, so a narrow last panel goes by way of a full-width buffer.
        target, target_first = out, first
        if count < PANEL:
            target, target_first = _aligned(rows * PANEL).reshape(rows, PANEL), 0
            if flip_right or first == 0:
                panel[:] = 0  # stale bytes could be denormal numbers, which are slow
        if flip_right:
            _transpose_rows(right, first, count, panel)
        else:
            _copy_columns(right, first, count, panel)
        if sparse:
            _sparse_panel(starts, offsets, values, panel, target, target_first)
        else:
            _dense_panel(left, panel, count, target, target_first)
        if count < PANEL:
            for row in range(rows):
                for column in range(count):
                    out[row, np.uint64(first + column)] = target[row, column]
    return out
