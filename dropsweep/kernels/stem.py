"""A batch's passes through the stem of a CNN, which is all that comes before its linear layers.

An image goes through every block before the next begins, so that its maps stay in the cache.
"""

from typing import Any

import numpy as np
from numba import float64, from_dtype, int64

from dropsweep.kernels.convolution import convolve, pack_panels
from dropsweep.kernels.jit import Entries, entry, inlined
from dropsweep.kernels.maps import BLOCK, slot
from dropsweep.kernels.memory import floats, shift
from dropsweep.kernels.noise import NOISE_FIELDS, activate, draw
from dropsweep.kernels.rows import fetch
from dropsweep.kernels.unpooling import begin_batch, end_batch, pass_image_back
from dropsweep.kernels.updates import RULE

STEM_ENTRIES: Entries = []  # listed apart, so that only those who train a CNN wait for them

# The data, with the noise that acts on it, and the addresses of scratch memory.
STEM = np.dtype(
    [
        ("features", "i8"),
        ("has_pixels", "?"),
        *NOISE_FIELDS,
        ("images", "i8"),  # a batch as floats, with the channels first
        ("draws", "i8"),
        ("rule", RULE),
    ],
    align=True,
)
_RECORDS = from_dtype(STEM)[::1], from_dtype(BLOCK)[::1]


@inlined
def _put_channels_last(source: Any, maps: Any, image: int) -> None:
    target = shift(floats(slot(maps.values, image)), maps.first)
    channels = maps.channels
    for channel in range(channels):
        for y in range(maps.height):
            old = shift(source, (channel * maps.height + y) * maps.width)
            new = shift(target, y * maps.line + channel)
            for x in range(maps.width):
                new[x * channels] = old[x]


@entry(*_RECORDS, int64[::1], int64, listed_in=STEM_ENTRIES)
def stem_forward(stems: Any, blocks: Any, rows: np.ndarray, seed: int) -> None:
    """Fill the last block's outputs for these rows of the data."""
    stem = stems[0]
    inputs = blocks[0].inputs
    n_values = inputs.channels * inputs.height * inputs.width
    row_bytes = n_values * (1 if stem.has_pixels else 4)
    fetch(stem.features, row_bytes, rows, stem.images, stem.has_pixels)
    if stem.noise:
        count = len(rows) * n_values
        draw(seed, count, stem.draws)
        activate(stem, stem.images, count, np.bool_(0), stem.noise, stem.draws)

    for depth in range(len(blocks)):
        pack_panels(blocks[depth])
    for image in range(len(rows)):
        _put_channels_last(shift(floats(stem.images), image * n_values), inputs, image)
        for depth in range(len(blocks)):
            convolve(blocks[depth], image)


@entry(*_RECORDS, int64, float64, int64, listed_in=STEM_ENTRIES)
def stem_backward(stems: Any, blocks: Any, size: int, lr: float, step: int) -> None:
    """Update every block, given the slopes of the last one's outputs. `step` counts from 1."""
    for depth in range(len(blocks)):
        begin_batch(blocks[depth])
    for image in range(size):
        for depth in range(len(blocks) - 1, -1, -1):
            pass_image_back(blocks[depth], image)
    for depth in range(len(blocks)):
        end_batch(blocks[depth], stems[0].rule, lr, step)
