"""A block's backward pass.

Only a window's winner has a gradient, and only if it passed ReLU and dropout. So each channel's
few slopes are listed, and each of those touches one patch.
"""

from typing import Any

import numpy as np

from dropsweep.kernels.cpu import LANES
from dropsweep.kernels.jit import inlined, inner, variant
from dropsweep.kernels.maps import NO_WINNER, SIDE, slot
from dropsweep.kernels.memory import floats, int32s, shift, uint8s
from dropsweep.kernels.patches import load_patch, multiply_add_patch, store_patch
from dropsweep.kernels.updates import update

# A run of a patch is taken in chunks. The narrow ones hold a whole run of grey or colour pixels.
_GREY_CHUNK = 4
_COLOUR_CHUNK = 16
CHUNK = SIDE * LANES


@inlined
def _padded_run(block: Any) -> int:
    run = SIDE * block.inputs.channels
    if run <= _GREY_CHUNK:
        return _GREY_CHUNK
    if run <= _COLOUR_CHUNK:
        return _COLOUR_CHUNK
    return (run + CHUNK - 1) // CHUNK * CHUNK


@inner
def _copy_runs(
    block: Any, source: int, source_stride: int, target: int, target_stride: int
) -> None:
    for run in range(SIDE * block.outputs.channels):
        old = shift(floats(source), run * source_stride)
        new = shift(floats(target), run * target_stride)
        for index in range(SIDE * block.inputs.channels):
            new[index] = old[index]


@inner
def _clear(address: int, count: int) -> None:
    values = floats(address)
    for index in range(count):
        values[index] = 0


@inner
def begin_batch(block: Any) -> None:
    padded_run = _padded_run(block)
    _copy_runs(block, block.weight.values, SIDE * block.inputs.channels, block.filters, padded_run)
    _clear(block.gradient, block.outputs.channels * SIDE * padded_run)
    _clear(block.bias_gradient, block.outputs.channels)
    for winner in range(NO_WINNER):
        down, across = divmod(winner, 2)
        int32s(block.corners)[winner] = down * block.inputs.line + across * block.inputs.channels


@inner
def end_batch(block: Any, rule: Any, lr: float, step: int) -> None:
    """Update the block's parameters."""
    run = SIDE * block.inputs.channels
    n_filters = block.outputs.channels
    _copy_runs(block, block.gradient, _padded_run(block), block.gradient, run)
    update(block.weight, block.gradient, n_filters * SIDE * run, rule, lr, step)
    update(block.bias, block.bias_gradient, n_filters, rule, lr, step)


@inlined
def _list_slopes(block: Any, image: int, channel: int) -> int:
    """Fill `block.slopes` and `block.places`, and return their length."""
    outputs = block.outputs
    start = outputs.first + channel
    all_slopes = shift(int32s(slot(outputs.slopes, image)), start)
    winners = shift(uint8s(slot(outputs.winners, image)), start)
    slopes = int32s(block.slopes)
    places = int32s(block.places)
    corners = int32s(block.corners)
    down = block.inputs.line
    across = block.inputs.channels
    channels = outputs.channels
    count = 0
    for y in range(outputs.height):
        at = y * outputs.line
        window = 2 * y * down
        for _ in range(outputs.width):
            bits = all_slopes[at]
            winner = winners[at]
            # Every slope is written and only some are counted, as a branch would be mispredicted.
            slopes[count] = bits
            places[count] = window + corners[winner]
            count += (winner != NO_WINNER) & (bits & 0x7FFFFFFF != 0)
            at += channels
            window += 2 * across
    return count


def _channel_kernel(chunk: int) -> Any:
    @variant(chunk)
    def pass_channel_back(block: Any, image: int, channel: int, count: int) -> None:
        slopes = floats(block.slopes)
        places = int32s(block.places)
        line = block.inputs.line
        padded_run = _padded_run(block)
        for first in range(0, padded_run, chunk):
            in_filters = channel * SIDE * padded_run + first

            # A filter's gradient is the sum of its patches, each times its slope.
            values = shift(floats(slot(block.inputs.values, image)), first)
            gradient = shift(floats(block.gradient), in_filters)
            sums = load_patch(gradient, padded_run, chunk)
            total = np.float32(0)
            for index in range(count):
                patch = load_patch(shift(values, places[index]), line, chunk)
                sums = multiply_add_patch(slopes[index], patch, sums)
                total += slopes[index]
            store_patch(gradient, padded_run, sums)
            if first == 0:
                floats(block.bias_gradient)[channel] += total
            if not block.inputs.slopes.address:
                continue

            # A patch's gradient gains the filter, times the slope.
            below = shift(floats(slot(block.inputs.slopes, image)), first)
            weights = load_patch(shift(floats(block.filters), in_filters), padded_run, chunk)
            for index in range(count):
                place = shift(below, places[index])
                sums = multiply_add_patch(slopes[index], weights, load_patch(place, line, chunk))
                store_patch(place, line, sums)

    return pass_channel_back


_pass_grey_back = _channel_kernel(_GREY_CHUNK)
_pass_colour_back = _channel_kernel(_COLOUR_CHUNK)
_pass_maps_back = _channel_kernel(CHUNK)


@inner
def pass_image_back(block: Any, image: int) -> None:
    """Add one image's share to the block's gradients, and fill the slopes of its inputs."""
    if block.inputs.slopes.address:
        _clear(slot(block.inputs.slopes, image), block.inputs.size)
    padded_run = _padded_run(block)
    for channel in range(block.outputs.channels):
        count = _list_slopes(block, image, channel)
        if padded_run == _GREY_CHUNK:
            _pass_grey_back(block, image, channel, count)
        elif padded_run == _COLOUR_CHUNK:
            _pass_colour_back(block, image, channel, count)
        else:
            _pass_maps_back(block, image, channel, count)
