"""A matrix product of which only a few elements are wanted.

Each is a dot product, with one side held in registers.
"""

from typing import Any

import numpy as np

from dropsweep.kernels.blocks import PANEL, SLAB, transpose
from dropsweep.kernels.jit import inner
from dropsweep.kernels.memory import floats, int16s, shift
from dropsweep.kernels.nonzeros import compress
from dropsweep.kernels.operands import BAND
from dropsweep.kernels.vectors import dot, load

DEPTH = 256  # of a dot product: half of AVX-512's registers. A shorter one is padded with zeros
_COLUMNS = SLAB * PANEL // DEPTH  # as many as fit the L1 cache
_ROOM = BAND * (_COLUMNS + 1) + PANEL


@inner
def multiply_where(
    wanted: Any, left: Any, right: Any, shape: tuple[int, int, int], out: Any, work: int
) -> None:
    """out = left @ right where `wanted` is not 0, and 0 elsewhere.

    `shape` and `work` are as for any product.
    """
    rows, depth, width = shape
    panel = floats((work + 63) & -64)
    padded = shift(panel, _COLUMNS * DEPTH)
    values, places = shift(padded, DEPTH), int16s(shift(padded, DEPTH + _ROOM))
    for index in range(rows * width):
        out[index] = 0
    for begin in range(0, depth, DEPTH):
        span = min(DEPTH, depth - begin)
        for index in range((_COLUMNS + 1) * DEPTH * (span < DEPTH)):
            panel[index] = 0
        for first in range(0, width, _COLUMNS):
            columns = min(_COLUMNS, width - first)
            transpose(
                shift(right, begin * width + first), width, span, columns, panel, np.int64(DEPTH)
            )
            for top in range(0, rows, BAND):
                height, at = min(BAND, rows - top), 0
                compress(shift(wanted, top * width + first), width, height, columns, values, places)
                for row in range(top, top + height):
                    line, sums = shift(left, row * depth + begin), shift(out, row * width + first)
                    if span < DEPTH:
                        for step in range(span):
                            padded[step] = line[step]
                        line = padded
                    held = load(line, 0, DEPTH)
                    while places[at] >= 0:
                        column = places[at] // PANEL
                        sums[column] += dot(held, load(panel, column * DEPTH, DEPTH))
                        at += 1
                    at += 1
