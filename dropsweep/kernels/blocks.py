"""Copying a block of a matrix into the form that a product's inner loops read.

A product takes SLAB steps of its sums at a time. Of the right operand it holds a panel, PANEL
lanes of such a slab, in a buffer that fits the L1 cache. A lane is a float, or two 16-bit integers.
"""

from typing import Any

from dropsweep.kernels.cpu import LANES
from dropsweep.kernels.jit import inner
from dropsweep.kernels.memory import shift
from dropsweep.kernels.shuffles import transpose_block
from dropsweep.kernels.vectors import load, store

PANEL = 64
SLAB = 128  # at most 128, or a sum of 2 * SLAB pixels times rounded floats could overflow an int32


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
