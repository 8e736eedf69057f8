"""What every product takes: its matrices, and the scratch memory that it works in."""

from typing import Any, NamedTuple

import numpy as np

from dropsweep.kernels.blocks import PANEL, SLAB, transpose
from dropsweep.kernels.cpu import LANES
from dropsweep.kernels.jit import inlined
from dropsweep.kernels.memory import floats, int16s, shift
from dropsweep.kernels.tiles import TILE_ROWS, Target

BAND = 512  # rows of the left operand at a time, which bounds the workspace

# Where each part of the workspace starts, in floats.
_STRIP = SLAB * PANEL
_COLUMN_FACTORS = _STRIP + LANES * SLAB
_ROW_FACTORS = _COLUMN_FACTORS + 2 * PANEL
_TILE = _ROW_FACTORS + BAND
_BAND = _TILE + TILE_ROWS * PANEL
WORKSPACE = _BAND + 3 * (BAND * (SLAB + 1) + PANEL) + 16

ROWS, COLUMNS, PIXELS = range(3)


class Matrix(NamedTuple):
    address: int
    stride: int  # in elements
    # ROWS or COLUMNS of floats, or rows of PIXELS: bytes, followed by one more that may be read.
    layout: int


class Buffers(NamedTuple):
    panel: Any
    strip: Any  # LANES rows of a slab
    column_factors: Any
    row_factors: Any
    tile: Any
    band: Any
    # The band's non-zeros, and the place of each one's row in a panel.
    values: Any
    places: Any


@inlined
def buffers_in(work: int, rows: int) -> Buffers:
    """`work` is the address of WORKSPACE floats, and `rows` are those of the left operand."""
    start = floats((work + 63) & -64)  # on a cache line, so that no vector straddles two
    room = min(rows, BAND) * (SLAB + 1) + PANEL
    return Buffers(
        panel=start,
        strip=shift(start, _STRIP),
        column_factors=shift(start, _COLUMN_FACTORS),
        row_factors=shift(start, _ROW_FACTORS),
        tile=shift(start, _TILE),
        band=shift(start, _BAND),
        values=shift(start, _BAND + room),
        places=int16s(shift(start, _BAND + 2 * room)),
    )


@inlined
def rows_of(
    left: Matrix, top: int, begin: int, height: int, steps: int, copy: Any
) -> tuple[Any, int]:
    """A block of floats as rows, and their stride. COLUMNS are transposed into `copy`."""
    if left.layout == ROWS:
        return shift(floats(left.address), top * left.stride + begin), left.stride
    source = shift(floats(left.address), begin * left.stride + top)
    transpose(source, left.stride, steps, height, copy, np.int64(SLAB))
    return copy, SLAB


@inlined
def target_at(
    out: Matrix, base: Matrix, keep: float, top: int, first: int, columns: int, buffers: Buffers
) -> Target:
    """For the block of `columns` columns whose corner is at row `top` and column `first`."""
    return Target(
        out=shift(floats(out.address), top * out.stride + first),
        stride=out.stride,
        base=shift(floats(base.address), top * base.stride + first),
        base_stride=base.stride,
        keep=np.float32(keep),
        factors=buffers.column_factors,
        columns=columns,
        scratch=buffers.tile,
    )
