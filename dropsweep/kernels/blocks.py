"""Copying a block of a matrix into the form that a product's inner loops read.

A product takes SLAB steps of its sums at a time. Of the right operand it holds a panel, PANEL columns of such a
slab, in a buffer that fits the L1 cache. Where the left operand is pixels, a step is a pair of 16-bit integers.
"""

from typing import Any

import numpy as np

from dropsweep.kernels.cpu import LANES
from dropsweep.kernels.jit import inner
from dropsweep.kernels.memory import int16s, int32s, shift, uint8s
from dropsweep.kernels.shuffles import count_nonzeros, store_nonzeros, transpose_block
from dropsweep.kernels.vectors import load, store

PANEL = 64
SLAB = 128  # at most 128, or a sum of 2 * SLAB pixels times weights could overflow an int32
LARGEST_WEIGHT = 32767
_TINY = int(np.float32(1e-30).view(np.int32))
_ROUNDER = 1.5 * 2**23  # adding it to a float leaves the nearest integer in the low bits


@inner
def transpose(source: Any, stride: int, rows: int, columns: int, target: Any, target_stride: int) -> None:
    whole_rows, whole_columns = rows & -LANES, columns & -LANES
    for row in range(0, whole_rows, LANES):
        for column in range(0, whole_columns, LANES):
            to = shift(target, column * target_stride + row)
            transpose_block(shift(source, row * stride + column), stride, to, target_stride)
    for row in range(rows):
        for column in range(whole_columns if row < whole_rows else 0, columns):
            target[column * target_stride + row] = source[row * stride + column]


@inner
def copy_floats(source: Any, stride: int, rows: int, columns: int, panel: Any) -> None:
    for row in range(rows):
        if columns == PANEL:
            store(panel, row * PANEL, load(source, row * stride, PANEL))
        else:
            for column in range(columns):
                panel[row * PANEL + column] = source[row * stride + column]


@inner
def copy_pixels(source: Any, stride: int, rows: int, panel: Any) -> None:
    """Whole rows of a panel, so up to PANEL bytes past the last pixel are read."""
    for row in range(rows):
        line, pixels = shift(panel, row * PANEL), shift(uint8s(source), row * stride)
        for column in range(PANEL):
            line[column] = np.float32(pixels[column])


@inner
def pair_pixels(source: Any, stride: int, rows: int, columns: int, target: Any) -> None:
    for row in range(rows):
        line, pixels = int16s(shift(target, row * SLAB)), shift(uint8s(source), row * stride)
        for column in range(columns):
            line[column] = pixels[column]
        if columns % 2:
            line[columns] = 0


@inner
def pair_weights(source: Any, stride: int, rows: int, columns: int, target: Any, factor: float, units: Any) -> None:
    """Round each row to 16 bits of its own largest weight. `units` gets `factor` times what a row's 1 stands for."""
    for row in range(rows):
        line, weights = int16s(shift(target, row * SLAB)), shift(source, row * stride)
        bits, largest = int32s(weights), np.int32(_TINY)
        for column in range(columns):  # compared as integers, by which NaN is the largest and so is not lost
            largest = max(largest, np.int32(bits[column] & 0x7FFFFFFF))
        peak = np.int32(largest).view(np.float32)
        scale = np.float32(LARGEST_WEIGHT) / peak
        for column in range(columns):
            line[column] = np.float32(weights[column] * scale + np.float32(_ROUNDER)).view(np.int32)
        units[row] = peak * (factor / LARGEST_WEIGHT)


@inner
def density(left: Any, stride: int, rows: int, steps: int) -> float:
    """The share of non-zeros, judged by a few rows. Too few steps to judge count as full."""
    count = seen = 1
    for row in range(0, rows, max(1, rows // 8)):
        for step in range(0, steps & -LANES, LANES):
            count += count_nonzeros(shift(left, row * stride + step))
            seen += LANES
    return count / seen


@inner
def compress(left: Any, stride: int, rows: int, steps: int, values: Any, places: Any) -> None:
    """List the non-zeros, and the place of each one's row in a panel. A place of -1 ends each row's list."""
    count, whole = 0, steps & -LANES
    for row in range(rows):
        line = int32s(shift(left, row * stride))
        for step in range(0, whole, LANES):
            count += store_nonzeros(shift(line, step), step * PANEL, PANEL, shift(values, count), shift(places, count))
        for step in range(whole, steps):
            bits = line[step]
            int32s(values)[count], places[count] = bits, step * PANEL
            count += bits & 0x7FFFFFFF != 0
        places[count] = -1
        count += 1
