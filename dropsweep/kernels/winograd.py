"""Winograd's F(2 x 2, 3 x 3): a window's four sums from 16 products a channel, in place of 36.

The 4 x 4 pixels that a window reads become 16 terms, and so does each filter. Like terms are
multiplied and summed over the channels, and those 16 sums combine into the window's four. Each
of the three transforms acts on the rows, and then on the columns. See Lavin and Gray (2015).
"""

from typing import Any

from dropsweep.kernels.cpu import LANES
from dropsweep.kernels.jit import inner
from dropsweep.kernels.maps import SIDE, slot
from dropsweep.kernels.memory import floats, shift
from dropsweep.kernels.vectors import add, filled, load, multiply, store, subtract

TERMS_A_SIDE = 4
TERMS = TERMS_A_SIDE**2


@inner
def _pixel_terms(a: Any, b: Any, c: Any, d: Any) -> Any:
    return subtract(a, c), add(b, c), subtract(c, b), subtract(b, d)


@inner
def _filter_terms(a: Any, b: Any, c: Any) -> Any:
    half = filled(0.5, LANES)
    ends = add(a, c)
    return a, multiply(half, add(ends, b)), multiply(half, subtract(ends, b)), c


@inner
def _two_sums(a: Any, b: Any, c: Any, d: Any) -> Any:
    return add(a, add(b, c)), subtract(subtract(b, c), d)


@inner
def _store_column(target: Any, stride: int, column: int, terms: Any) -> None:
    for row in range(TERMS_A_SIDE):
        store(target, (row * TERMS_A_SIDE + column) * stride, terms[row])


@inner
def _row_of_pixel_terms(row: Any, stride: int) -> Any:
    return _pixel_terms(
        load(row, 0, LANES),
        load(row, stride, LANES),
        load(row, 2 * stride, LANES),
        load(row, 3 * stride, LANES),
    )


@inner
def _row_of_filter_terms(row: Any, stride: int) -> Any:
    return _filter_terms(
        load(row, 0, LANES), load(row, stride, LANES), load(row, 2 * stride, LANES)
    )


@inner
def term_stride(channels: int) -> int:
    """The elements from one of a window's terms to the next."""
    return (channels + LANES - 1) & -LANES


@inner
def transform_image(block: Any, image: int) -> None:
    """Fill `block.terms`: for each window and each term, a value for each channel."""
    line = block.inputs.line
    channels = block.inputs.channels
    stride = term_stride(channels)
    source = floats(slot(block.inputs.values, image))
    terms = floats(block.terms)
    for y in range(block.outputs.height):
        for x in range(block.outputs.width):
            for first in range(0, channels, LANES):
                corner = shift(source, 2 * (y * line + x * channels) + first)
                a = _row_of_pixel_terms(corner, channels)
                b = _row_of_pixel_terms(shift(corner, line), channels)
                c = _row_of_pixel_terms(shift(corner, 2 * line), channels)
                d = _row_of_pixel_terms(shift(corner, 3 * line), channels)
                for column in range(TERMS_A_SIDE):
                    its_terms = _pixel_terms(a[column], b[column], c[column], d[column])
                    _store_column(shift(terms, first), stride, column, its_terms)
            terms = shift(terms, TERMS * stride)


@inner
def transform_filters(panel: Any, stride: int) -> None:
    """Replace nine arrays of `stride` weights, one for each pixel of a patch, by their 16 terms."""
    for first in range(0, stride, LANES):
        weights = shift(panel, first)
        a = _row_of_filter_terms(weights, stride)
        b = _row_of_filter_terms(shift(weights, SIDE * stride), stride)
        c = _row_of_filter_terms(shift(weights, 2 * SIDE * stride), stride)
        for column in range(TERMS_A_SIDE):
            _store_column(weights, stride, column, _filter_terms(a[column], b[column], c[column]))


@inner
def _row_of_sums(row: Any, stride: int) -> Any:
    return _two_sums(
        load(row, 0, LANES),
        load(row, stride, LANES),
        load(row, 2 * stride, LANES),
        load(row, 3 * stride, LANES),
    )


@inner
def window_sums(term_sums: Any, stride: int) -> Any:
    """The sums of a window's pixels, row by row, from those of its terms."""
    line = TERMS_A_SIDE * stride
    a = _row_of_sums(term_sums, stride)
    b = _row_of_sums(shift(term_sums, line), stride)
    c = _row_of_sums(shift(term_sums, 2 * line), stride)
    d = _row_of_sums(shift(term_sums, 3 * line), stride)
    upper_left, lower_left = _two_sums(a[0], b[0], c[0], d[0])
    upper_right, lower_right = _two_sums(a[1], b[1], c[1], d[1])
    return upper_left, upper_right, lower_left, lower_right
