"""Copying a block of a matrix into the form that a product's inner loops read.

A product takes SLAB steps of its sums at a time. Of the right operand it holds a panel, PANEL
columns of such a slab, in a buffer that fits the L1 cache. Where an operand is pixels, a step is a
pair of 16-bit integers.
"""

from typing import Any

import numpy as np

from dropsweep.kernels.cpu import LANES
from dropsweep.kernels.jit import inlined, inner
from dropsweep.kernels.memory import int16s, int32s, shift, uint8s
from dropsweep.kernels.shuffles import count_nonzeros, store_nonzeros, transpose_block
from dropsweep.kernels.vectors import filled, load, multiply, store, store_rounded

PANEL = 64
SLAB = 128  # at most 128, or a sum of 2 * SLAB pixels times rounded floats could overflow an int32
LARGEST_ROUNDED = 32767
_ROUNDED_AT_ONCE = 16
_TINY = int(np.float32(1e-30).view(np.int32))


@inner
def transpose(
    source: Any, stride: int, rows: int, columns: int, target: Any, target_stride: int
) -> None:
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
def pair_pixel_rows(source: Any, stride: int, rows: int, panel: Any) -> None:
    """Whole rows of a panel, so up to PANEL bytes past the last pixel are read."""
    for row in range(0, rows, 2):
        line, first = int32s(shift(panel, row // 2 * PANEL)), shift(uint8s(source), row * stride)
        second, weight = (shift(first, stride), 2**16) if row + 1 < rows else (first, 0)
        for column in range(PANEL):
            line[column] = first[column] + np.int32(second[column] * weight)


@inner
def pair_pixels(source: Any, stride: int, rows: int, columns: int, target: Any) -> None:
    for row in range(rows):
        line, pixels = int16s(shift(target, row * SLAB)), shift(uint8s(source), row * stride)
        for column in range(columns):
            line[column] = pixels[column]
        if columns % 2:
            line[columns] = 0


@inlined
def _larger(largest: Any, bits: Any) -> Any:
    """Sizes are compared as integers, by which NaN is the largest and so is not lost."""
    return max(largest, np.int32(bits & 0x7FFFFFFF))


@inlined
def _rounded(value: Any) -> Any:
    """Its low 16 bits hold the nearest integer."""
    return np.float32(value + np.float32(1.5 * 2**23)).view(np.int32)


@inlined
def _peak(values: Any, count: int) -> Any:
    bits = int32s(values)
    largest = np.int32(_TINY)
    for index in range(count):
        largest = _larger(largest, bits[index])
    return np.int32(largest).view(np.float32)


@inlined
def _round_line(values: Any, count: int, scale: Any, line: Any) -> None:
    whole = count & -_ROUNDED_AT_ONCE
    scales = filled(scale, _ROUNDED_AT_ONCE)
    for index in range(0, whole, _ROUNDED_AT_ONCE):
        store_rounded(line, index, multiply(load(values, index, _ROUNDED_AT_ONCE), scales))
    for index in range(whole, count):
        line[index] = _rounded(values[index] * scale)


@inner
def pair_along_rows(
    source: Any,
    stride: int,
    rows: int,
    columns: int,
    strip: Any,
    panel: Any,
    factor: float,
    units: Any,
) -> None:
    """Round each row to 16 bits of its own largest value, and make it a column of the panel.

    `units` gets `factor` times what a row's 1 stands for. `strip` has room for LANES rows of a
    slab: so few stay in the L1 cache from one pass to the next.
    """
    steps = (columns + 1) // 2
    for top in range(0, rows, LANES):
        bottom = min(top + LANES, rows)
        for row in range(top, bottom):
            units[row] = _peak(shift(source, row * stride), columns)
        for row in range(top, bottom):
            scale = np.float32(LARGEST_ROUNDED) / units[row]
            line = int16s(shift(strip, (row - top) * SLAB))
            _round_line(shift(source, row * stride), columns, scale, line)
            units[row] *= factor / LARGEST_ROUNDED
        transpose(strip, np.int64(SLAB), bottom - top, steps, shift(panel, top), np.int64(PANEL))


@inner
def pair_down_columns(
    source: Any, stride: int, rows: int, columns: int, target: Any, factor: float, units: Any
) -> None:
    """The same for each column. Two rows of `source` make one of `target`."""
    largest = int32s(units)
    for column in range(columns):
        largest[column] = _TINY
    for row in range(rows):
        bits = int32s(shift(source, row * stride))
        for column in range(columns):
            largest[column] = _larger(largest[column], bits[column])
    for column in range(columns):
        units[column] = np.float32(LARGEST_ROUNDED) / units[column]
    for row in range(0, rows, 2):
        line, first = int32s(shift(target, row // 2 * columns)), shift(source, row * stride)
        second = shift(first, stride if row + 1 < rows else 0)  # a lone last row meets pixels of 0
        for column in range(columns):
            scale = units[column]
            line[column] = (
                _rounded(first[column] * scale) & 0xFFFF | _rounded(second[column] * scale) << 16
            )
    for column in range(columns):
        units[column] = factor / units[column]


@inner
def density(left: Any, stride: int, rows: int, steps: int) -> float:
    """The share of non-zeros, judged by a few rows."""
    count, sampled, whole = 0, range(0, rows, max(1, rows // 8)), steps & -LANES
    for row in sampled:
        line = int32s(shift(left, row * stride))
        for step in range(0, whole, LANES):
            count += count_nonzeros(shift(line, step))
        for step in range(whole, steps):
            count += line[step] & 0x7FFFFFFF != 0
    return count / (len(sampled) * steps)


@inner
def compress(left: Any, stride: int, rows: int, steps: int, values: Any, places: Any) -> None:
    """List the non-zeros, and the place of each one's row in a panel.

    A place of -1 ends each row's list.
    """
    count, whole = 0, steps & -LANES
    for row in range(rows):
        line = int32s(shift(left, row * stride))
        for step in range(0, whole, LANES):
            count += store_nonzeros(
                shift(line, step), step * PANEL, PANEL, shift(values, count), shift(places, count)
            )
        for step in range(whole, steps):
            bits = line[step]
            int32s(values)[count], places[count] = bits, step * PANEL
            count += bits & 0x7FFFFFFF != 0
        places[count] = -1
        count += 1
