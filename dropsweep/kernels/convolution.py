"""A block's forward pass. The convolution's outputs are pooled as they come, and never stored."""

from typing import Any, NamedTuple

import numpy as np

from dropsweep.kernels import winograd
from dropsweep.kernels.blocks import transpose
from dropsweep.kernels.cpu import LANES
from dropsweep.kernels.jit import inlined, inner, variant
from dropsweep.kernels.maps import NO_WINNER, SIDE, slot
from dropsweep.kernels.memory import floats, int32s, shift, uint8s
from dropsweep.kernels.vectors import (
    add,
    filled,
    load,
    multiply_add,
    store,
    store_bytes,
    where_greater,
    zeros,
)
from dropsweep.kernels.winograd import TERMS

# A tile applies a group of filters in four places. Its eight registers of sums hide the latency of
# an addition.
GROUP = 2 * LANES
TILE = 4
WINOGRAD_FROM = 8  # input channels. With fewer, its transforms cost more than they save


@inlined
def _panel(block: Any, first: int) -> Any:
    """Of the group that begins with this filter. Its rows follow a patch, or the terms."""
    return shift(floats(block.panels), first * TERMS * block.inputs.channels)


@inner
def pack_panels(block: Any) -> None:
    inputs = block.inputs
    n_filters = block.outputs.channels
    run = SIDE * inputs.channels
    depth = SIDE * run
    for step in range(depth):
        int32s(block.offsets)[step] = step // run * inputs.line + step % run
    for channel in range(n_filters):
        floats(block.biases)[channel] = floats(block.bias.values)[channel]
    for first in range(0, n_filters, GROUP):
        filters = shift(floats(block.weight.values), first * depth)
        panel = _panel(block, first)
        transpose(filters, depth, min(GROUP, n_filters - first), depth, panel, np.int64(GROUP))
        if inputs.channels >= WINOGRAD_FROM:
            winograd.transform_filters(panel, inputs.channels * GROUP)


class _Outputs(NamedTuple):
    """Where a group's results for one image go."""

    values: Any
    winners: Any
    keeps_winners: bool
    biases: Any


@inlined
def _outputs(block: Any, image: int, first: int) -> _Outputs:
    maps = block.outputs
    return _Outputs(
        shift(floats(slot(maps.values, image)), maps.first + first),
        shift(uint8s(slot(maps.winners, image)), maps.first + first),
        maps.winners.address != 0,
        shift(floats(block.biases), first),
    )


def _pooler(width: int) -> Any:
    @inlined
    def pool(block: Any, y: int, x: int, sums: Any, outputs: _Outputs, column: int) -> None:
        sum0, sum1, sum2, sum3 = sums
        # A window that hangs over the edge has the same pixels twice, and the first wins.
        if 2 * x + 1 == block.inputs.width:
            sum1 = sum0
            sum3 = sum2
        if 2 * y + 1 == block.inputs.height:
            sum2 = sum0
            sum3 = sum1
        upper = where_greater(sum1, sum0, sum1, sum0)
        lower = where_greater(sum3, sum2, sum3, sum2)
        largest = where_greater(lower, upper, lower, upper)
        value = add(largest, load(outputs.biases, column, width))

        zero = zeros(width)
        at = y * block.outputs.line + x * block.outputs.channels + column
        store(outputs.values, at, where_greater(zero, value, zero, value))  # NaN passes
        if outputs.keeps_winners:
            of_upper = where_greater(sum1, sum0, filled(1, width), zero)
            of_lower = where_greater(sum3, sum2, filled(3, width), filled(2, width))
            winner = where_greater(lower, upper, of_lower, of_upper)
            winner = where_greater(value, zero, winner, filled(NO_WINNER, width))
            store_bytes(outputs.winners, at, winner)

    return pool


def _group_kernel(width: int) -> Any:
    pool_group = _pooler(width)
    pool_register = _pooler(LANES)

    @inlined
    def tile(source: Any, across: int, down: int, offsets: Any, depth: int, panel: Any) -> Any:
        """The group's sums at `source`, and at the other corners of that rectangle."""
        source1 = shift(source, across)
        source2 = shift(source, down)
        source3 = shift(source2, across)
        sum0 = sum1 = sum2 = sum3 = zeros(width)
        for step in range(depth):
            weights = load(panel, step * GROUP, width)
            offset = offsets[step]
            sum0 = multiply_add(source[offset], weights, sum0)
            sum1 = multiply_add(source1[offset], weights, sum1)
            sum2 = multiply_add(source2[offset], weights, sum2)
            sum3 = multiply_add(source3[offset], weights, sum3)
        return sum0, sum1, sum2, sum3

    @variant(width)
    def by_patches(block: Any, image: int, first: int) -> None:
        """A tile is the four pixels of a window."""
        line = block.inputs.line
        channels = block.inputs.channels
        source = floats(slot(block.inputs.values, image))
        offsets = int32s(block.offsets)
        panel = _panel(block, first)
        outputs = _outputs(block, image, first)
        for y in range(block.outputs.height):
            for x in range(block.outputs.width):
                corner = shift(source, 2 * (y * line + x * channels))
                sums = tile(corner, channels, line, offsets, SIDE * SIDE * channels, panel)
                pool_group(block, y, x, sums, outputs, 0)

    @variant(width)
    def by_terms(block: Any, image: int, first: int) -> None:
        """A tile is one term of four windows."""
        channels = block.inputs.channels
        term_stride = winograd.term_stride(channels)
        window_stride = TERMS * term_stride
        offsets = int32s(block.offsets)  # those of a patch's first pixel just count its channels
        panel = _panel(block, first)
        term_sums = floats(block.term_sums)
        outputs = _outputs(block, image, first)
        n_windows = block.outputs.height * block.outputs.width
        y = x = 0
        for start in range(0, n_windows, TILE):
            for term in range(TERMS):
                source = shift(floats(block.terms), start * window_stride + term * term_stride)
                weights = shift(panel, term * channels * GROUP)
                sums = tile(source, window_stride, 2 * window_stride, offsets, channels, weights)
                for window in range(TILE):
                    store(term_sums, (window * TERMS + term) * width, sums[window])
            for window in range(min(TILE, n_windows - start)):
                for column in range(0, width, LANES):
                    its_sums = shift(term_sums, window * TERMS * width + column)
                    pixel_sums = winograd.window_sums(its_sums, np.int64(width))
                    pool_register(block, y, x, pixel_sums, outputs, column)
                x += 1
                if x == block.outputs.width:
                    x = 0
                    y += 1

    @inlined
    def apply_group(block: Any, image: int, first: int) -> None:
        if block.inputs.channels >= WINOGRAD_FROM:
            by_terms(block, image, first)
        else:
            by_patches(block, image, first)

    return apply_group


_apply_group = _group_kernel(GROUP)
_apply_half_group = _group_kernel(LANES)


@inner
def convolve(block: Any, image: int) -> None:
    """Fill one image's outputs, from the panels."""
    if block.inputs.channels >= WINOGRAD_FROM:
        winograd.transform_image(block, image)
    n_filters = block.outputs.channels
    # The last group may have spare lanes, which spill zeros on what follows a pixel. So it goes
    # first, and the others overwrite them.
    last = (n_filters - 1) // GROUP * GROUP
    for first in range(last, -1, -GROUP):
        if n_filters - first > LANES:
            _apply_group(block, image, first)
        else:
            _apply_half_group(block, image, first)
