"""A block's forward pass. A window's four sums stay in registers until they are pooled."""

from typing import Any

import numpy as np

from dropsweep.kernels.blocks import transpose
from dropsweep.kernels.cpu import LANES
from dropsweep.kernels.jit import inner, variant
from dropsweep.kernels.maps import NO_WINNER, SIDE, slot
from dropsweep.kernels.memory import floats, int32s, shift, uint8s
from dropsweep.kernels.vectors import (
    filled,
    load,
    multiply_add,
    store,
    store_bytes,
    where_greater,
    zeros,
)

# The filters that are applied together. Their eight registers of sums hide an addition's latency.
GROUP = 2 * LANES


@inner
def pack_panels(block: Any) -> None:
    """Give each group a panel: a row for each element of a patch, and then one of biases."""
    inputs = block.inputs
    run = SIDE * inputs.channels
    depth = SIDE * run
    offsets = int32s(block.offsets)
    for step in range(depth):
        offsets[step] = step // run * inputs.line + step % run

    biases = floats(block.bias.values)
    for first in range(0, block.outputs.channels, GROUP):
        count = min(GROUP, block.outputs.channels - first)
        filters = shift(floats(block.weight.values), first * depth)
        panel = shift(floats(block.panels), first * (depth + 1))
        transpose(filters, depth, count, depth, panel, np.int64(GROUP))
        for column in range(count):
            panel[depth * GROUP + column] = biases[first + column]


def _group_kernel(width: int) -> Any:
    @variant(width)
    def apply_group(block: Any, image: int, first: int) -> None:
        inputs = block.inputs
        outputs = block.outputs
        depth = SIDE * SIDE * inputs.channels
        offsets = int32s(block.offsets)
        panel = shift(floats(block.panels), first * (depth + 1))
        source = floats(slot(inputs.values, image))
        values = floats(slot(outputs.values, image))
        winners = uint8s(slot(outputs.winners, image))
        zero = zeros(width)

        for y in range(outputs.height):
            # A window that hangs over the edge has the same pixels twice, and the first wins.
            down = inputs.line if 2 * y + 1 < inputs.height else 0
            for x in range(outputs.width):
                across = inputs.channels if 2 * x + 1 < inputs.width else 0
                patch0 = shift(source, 2 * (y * inputs.line + x * inputs.channels))
                patch1 = shift(patch0, across)
                patch2 = shift(patch0, down)
                patch3 = shift(patch2, across)
                sum0 = sum1 = sum2 = sum3 = load(panel, depth * GROUP, width)
                for step in range(depth):
                    weights = load(panel, step * GROUP, width)
                    offset = offsets[step]
                    sum0 = multiply_add(patch0[offset], weights, sum0)
                    sum1 = multiply_add(patch1[offset], weights, sum1)
                    sum2 = multiply_add(patch2[offset], weights, sum2)
                    sum3 = multiply_add(patch3[offset], weights, sum3)

                upper = where_greater(sum1, sum0, sum1, sum0)
                lower = where_greater(sum3, sum2, sum3, sum2)
                largest = where_greater(lower, upper, lower, upper)
                at = outputs.first + y * outputs.line + x * outputs.channels + first
                store(values, at, where_greater(zero, largest, zero, largest))  # NaN passes
                if outputs.winners.address:
                    of_upper = where_greater(sum1, sum0, filled(1, width), zero)
                    of_lower = where_greater(sum3, sum2, filled(3, width), filled(2, width))
                    winner = where_greater(lower, upper, of_lower, of_upper)
                    winner = where_greater(largest, zero, winner, filled(NO_WINNER, width))
                    store_bytes(winners, at, winner)

    return apply_group


_apply_group = _group_kernel(GROUP)
_apply_half_group = _group_kernel(LANES)


@inner
def convolve(block: Any, image: int) -> None:
    """Fill one image's outputs, from the panels."""
    channels = block.outputs.channels
    # The last group may have spare lanes, which spill zeros on what follows a pixel. So it goes
    # first, and the others overwrite them.
    last = (channels - 1) // GROUP * GROUP
    for first in range(last, -1, -GROUP):
        if channels - first > LANES:
            _apply_group(block, image, first)
        else:
            _apply_half_group(block, image, first)
