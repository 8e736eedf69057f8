"""A matrix product of pixels and weights, which takes two pixels a step. It needs AVX2.

The weights are rounded to 16 bits. The pixels and the sums are exact.
"""

from dropsweep.kernels import tiles
from dropsweep.kernels.blocks import PANEL, SLAB
from dropsweep.kernels.jit import inner
from dropsweep.kernels.memory import floats, shift, uint8s
from dropsweep.kernels.nonzeros import compress, is_worth_compressing
from dropsweep.kernels.operands import BAND, ROWS, Matrix, buffers_in, target_at
from dropsweep.kernels.rounding import pair_pixels, pair_weights

_PIXELS_A_SLAB = 2 * SLAB


@inner
def multiply_pixels(
    left: Matrix,
    right: Matrix,
    shape: tuple[int, int, int],
    factor: float,
    out: int,
    keep: float,
    base: Matrix,
    work: int,
) -> None:
    """As `product.multiply`, for PIXELS on the left and COLUMNS on the right."""
    rows, depth, width = shape
    buffers = buffers_in(work, rows)
    panel, values, places = buffers.panel, buffers.values, buffers.places
    strip, units = buffers.strip, buffers.column_factors
    result = Matrix(out, width, ROWS)
    for top in range(0, rows, BAND):
        height = min(BAND, rows - top)
        for begin in range(0, depth, _PIXELS_A_SLAB):
            span = min(_PIXELS_A_SLAB, depth - begin)
            steps = (span + 1) // 2
            pixels = uint8s(left.address + top * left.stride + begin)
            is_sparse = is_worth_compressing(pixels, left.stride, height, steps, width)
            if is_sparse:
                compress(pixels, left.stride, height, steps, values, places)
            else:
                pair_pixels(pixels, left.stride, height, span, buffers.band)

            # Each slab after the first adds to what is there.
            so_far, kept = (result, 1.0) if begin else (base, keep)
            for first in range(0, width, PANEL):
                columns = min(PANEL, width - first)
                weights = shift(floats(right.address), first * right.stride + begin)
                pair_weights(weights, right.stride, columns, span, strip, panel, factor, units)
                target = target_at(result, so_far, kept, top, first, columns, buffers)
                if is_sparse:
                    tiles.sparse_pairs(values, places, height, panel, target)
                else:
                    tiles.dense_pairs(buffers.band, SLAB, height, steps, panel, target)
