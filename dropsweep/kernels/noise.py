"""Random bits, and what comes between two linear layers: ReLU, then dropout of either kind."""

from typing import Any

import numpy as np
from numba import int64

from dropsweep.kernels.jit import entry, inner
from dropsweep.kernels.memory import address_of, floats, int16s, uint8s, uint64s

NO_NOISE, BERNOULLI, GAUSSIAN = range(3)

NOISE_FIELDS = [
    ("noise", "i8"),
    ("threshold", "i2"),  # the lowest draw that keeps an input
    ("scale", "f4"),  # of the inputs that are kept, or the standard deviation of Gaussian noise
    ("quantiles", "i8"),  # the address of a normal value for each draw
]

# Below, a `layer` is a record of `network.LAYER`, though `activate` reads only the fields above.
# `draws` is the address of an int16 for each value.


@inner
def draw(seed: int, count: int, draws: int) -> None:
    """The SplitMix64 stream, four draws a word.

    Each word depends on its position alone, so the loop vectorises.
    """
    words, state = uint64s(draws), np.uint64(seed)
    for index in range((count + 3) // 4):
        state += np.uint64(0x9E3779B97F4A7C15)
        word = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        words[index] = word ^ (word >> np.uint64(31))


@entry(int64, int64)
def random_draws(seed: int, count: int) -> np.ndarray:
    draws = np.empty(count + 3, np.int16)
    draw(seed, count, address_of(draws))
    return draws[:count]


@inner
def drop_pixels(layer: Any, count: int, draws: int) -> None:
    """Bytes cannot be scaled, so that is left to the product."""
    pixels, bits, threshold = uint8s(layer.inputs), int16s(draws), layer.threshold
    for index in range(count):
        pixels[index] &= 255 if bits[index] >= threshold else 0


@inner
def activate(layer: Any, address: int, count: int, relu: bool, noise: int, draws: int) -> None:
    values, bits, quantiles = floats(address), int16s(draws), floats(layer.quantiles)
    zero, one, scale, threshold = np.float32(0), np.float32(1), layer.scale, layer.threshold
    floor = (
        zero if relu else np.float32(-np.inf)
    )  # the comparisons with it are written so that NaN passes
    if noise == BERNOULLI:
        for index in range(count):
            value = values[index]
            values[index] = (floor if value < floor else value) * (
                scale if bits[index] >= threshold else zero
            )
    elif noise == GAUSSIAN:
        for index in range(count):
            value = values[index]
            values[index] = (floor if value < floor else value) * (
                one + scale * quantiles[bits[index] & 0xFFFF]
            )
    elif relu:
        for index in range(count):
            value = values[index]
            values[index] = floor if value < floor else value


@inner
def pass_back(layer: Any, address: int, count: int, seed: int, draws: int) -> None:
    """Turn the gradient of a layer's inputs into that of the outputs of the layer before."""
    slopes, inputs, zero, scale = (
        floats(address),
        floats(layer.inputs),
        np.float32(0),
        np.float32(1),
    )
    if layer.relu and layer.noise == BERNOULLI:
        scale = layer.scale  # the inputs show which units were dropped
    elif layer.noise:
        draw(seed, count, draws)
        activate(layer, address, count, np.bool_(0), np.int64(layer.noise), draws)
    if layer.relu:
        for index in range(count):
            slope = slopes[index] * scale
            slopes[index] = zero if inputs[index] == zero else slope
