"""Turning blocks of pixels and floats into 16-bit integers, for the products that take those.

Each row or column of floats gets a unit of its own: the value that its 1 stands for. So large and
tiny ones fare alike. A NaN or an infinity ends up in the unit, and is not lost.
"""

from typing import Any

import numpy as np

from dropsweep.kernels.blocks import PANEL, SLAB, transpose
from dropsweep.kernels.cpu import LANES
from dropsweep.kernels.jit import inlined, inner, summing
from dropsweep.kernels.memory import int16s, int32s, prefetch, shift
from dropsweep.kernels.vectors import filled, load, multiply, store_rounded

_LARGEST = 2**15 - 1
_LARGEST_TOTAL = _LARGEST - SLAB  # leaves room for every term of a sum to be rounded up
_PIXEL_SHIFT = 7  # makes a white pixel as large as it can be
_TINY = 1e-30  # stands in for the size of a row or column of zeros
_TINY_BITS = int(np.float32(_TINY).view(np.int32))
_AT_ONCE = 16  # floats, which fill a cache line


@inlined
def _larger(largest: Any, bits: Any) -> Any:
    """Sizes are compared as integers, by which NaN is the largest."""
    return max(largest, np.int32(bits & 0x7FFFFFFF))


@inlined
def _rounded(value: Any) -> Any:
    """Its low 16 bits hold the nearest integer."""
    return np.float32(value + np.float32(1.5 * 2**23)).view(np.int32)


@inlined
def _peak(values: Any, count: int) -> Any:
    bits = int32s(values)
    largest = np.int32(_TINY_BITS)
    for index in range(count):
        largest = _larger(largest, bits[index])
    return np.int32(largest).view(np.float32)


@summing
def _sum_of_sizes(values: Any, count: int) -> Any:
    total = np.float32(_TINY)
    for index in range(count):
        total += abs(values[index])
    return total


@inlined
def _round_line(values: Any, count: int, scale: Any, line: Any) -> None:
    whole = count & -_AT_ONCE
    scales = filled(scale, _AT_ONCE)
    for index in range(0, whole, _AT_ONCE):
        store_rounded(line, index, multiply(load(values, index, _AT_ONCE), scales))
    for index in range(whole, count):
        line[index] = _rounded(values[index] * scale)


@inner
def pair_pixels(pixels: Any, stride: int, rows: int, columns: int, band: Any) -> None:
    """Two neighbours in a row make one step."""
    for row in range(rows):
        line = int16s(shift(band, row * SLAB))
        source = shift(pixels, row * stride)
        for column in range(columns):
            line[column] = source[column]


@inner
def pair_weights(
    source: Any,
    stride: int,
    rows: int,
    columns: int,
    strip: Any,
    panel: Any,
    factor: float,
    units: Any,
) -> None:
    """Round each row to 16 bits of its largest value, and make it a column of pairs in the panel.

    `units` gets `factor` times each row's unit. `strip` has room for LANES rows of a slab: so few
    stay in the L1 cache from one pass to the next.
    """
    steps = (columns + 1) // 2
    for top in range(0, rows, LANES):
        bottom = min(top + LANES, rows)
        for row in range(top, bottom):
            units[row] = _peak(shift(source, row * stride), columns)
        for row in range(top, bottom):
            scale = np.float32(_LARGEST) / units[row]
            line = int16s(shift(strip, (row - top) * SLAB))
            _round_line(shift(source, row * stride), columns, scale, line)
            if columns % 2:
                line[columns] = 0  # it meets whatever follows the last pixel
            units[row] *= factor / _LARGEST
            for column in range(0, columns, _AT_ONCE):
                prefetch(source, (row + LANES) * stride + column)
        transpose(strip, np.int64(SLAB), bottom - top, steps, shift(panel, top), np.int64(PANEL))


@inner
def round_by_totals(
    source: Any, stride: int, rows: int, steps: int, band: Any, factor: float, units: Any
) -> None:
    """Round each row so that the sum of its sizes fits 16 bits.

    A step has its number in both halves. `units` gets `factor` times each row's unit.
    """
    for row in range(rows):
        units[row] = _sum_of_sizes(shift(source, row * stride), steps)
    for row in range(rows):
        values = shift(source, row * stride)
        line = int32s(shift(band, row * SLAB))
        scale = np.float32(_LARGEST_TOTAL) / units[row]
        for step in range(steps):
            number = _rounded(values[step] * scale)
            line[step] = (number & 0xFFFF) | (number << 16)
        units[row] *= factor / _LARGEST_TOTAL


@inner
def halve_pixels(
    pixels: Any, stride: int, steps: int, columns: int, panel: Any, units: Any
) -> None:
    """Fill a panel with two columns a lane."""
    for step in range(steps):
        line = int16s(shift(panel, step * PANEL))
        source = shift(pixels, step * stride)
        for column in range(columns):
            line[column] = source[column] << _PIXEL_SHIFT
    for column in range(columns):
        units[column] = 2.0**-_PIXEL_SHIFT


@inner
def halve_floats(
    source: Any, stride: int, steps: int, columns: int, panel: Any, units: Any
) -> None:
    """The same, with each column rounded to 16 bits of its largest value."""
    # `units` holds the columns' peaks at first, and then their scales.
    peaks = int32s(units)
    for column in range(columns):
        peaks[column] = _TINY_BITS
    for step in range(steps):
        bits = int32s(shift(source, step * stride))
        for column in range(columns):
            peaks[column] = _larger(peaks[column], bits[column])
    for column in range(columns):
        units[column] = np.float32(_LARGEST) / units[column]

    whole = columns & -_AT_ONCE
    for step in range(steps):
        line = int16s(shift(panel, step * PANEL))
        values = shift(source, step * stride)
        for column in range(0, whole, _AT_ONCE):
            scales = load(units, column, _AT_ONCE)
            store_rounded(line, column, multiply(load(values, column, _AT_ONCE), scales))
        for column in range(whole, columns):
            line[column] = _rounded(values[column] * units[column])
    for column in range(columns):
        units[column] = 1 / units[column]
