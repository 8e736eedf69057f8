"""Many steps of a multilayer perceptron in one call.

Each is a forward pass, a loss, a backward pass and an update.
"""

from typing import Any

import numpy as np
from numba import float32, float64, from_dtype, int64

from dropsweep.kernels import losses
from dropsweep.kernels.blocks import PANEL, transpose
from dropsweep.kernels.cpu import HAS_AVX2, SKIPPING, WIDE_REGISTERS
from dropsweep.kernels.jit import entry, inlined, inner
from dropsweep.kernels.memory import address_of, floats, shift
from dropsweep.kernels.noise import (
    GAUSSIAN,
    NO_NOISE,
    NOISE_FIELDS,
    activate,
    draw,
    drop_pixels,
    pass_back,
)
from dropsweep.kernels.nonzeros import density
from dropsweep.kernels.operands import COLUMNS, PIXELS, ROWS, Matrix
from dropsweep.kernels.pixel_product import multiply_pixels
from dropsweep.kernels.product import multiply
from dropsweep.kernels.rough import multiply_roughly
from dropsweep.kernels.rows import PIXEL_SCALE, fetch
from dropsweep.kernels.selective import DEPTH, multiply_where
from dropsweep.kernels.updates import PARAMETER, RULE, update

# What the other ways to take a product cost: transposing a gradient, in the examples that could
# be added to it meanwhile, and selecting elements, as a share of non-zeros.
_TURNING, _SELECTING = 32, 0.08
_ROUGH_COST = 0.65  # of a rough product, as a share of what the same costs in floats
# With fewer than these, rounding the operands takes as long as it saves.
_ROUGH_ROWS = 48
_ROUGH_DEPTH = 32

# Other CPUs may never round, and cannot compile the instructions.
_multiply_pixels = multiply_pixels if HAS_AVX2 else multiply
_multiply_roughly = multiply_roughly if HAS_AVX2 else multiply

# A linear layer, with what is done to its inputs first.
LAYER = np.dtype(
    [
        ("fan_in", "i8"),
        ("fan_out", "i8"),
        ("relu", "?"),
        *NOISE_FIELDS,
        ("weight", PARAMETER),
        ("bias", PARAMETER),  # at address 0 if there is none
        # The addresses of a batch's inputs, its outputs, and the outputs' gradient.
        ("inputs", "i8"),
        ("outputs", "i8"),
        ("slopes", "i8"),
    ],
    align=True,
)
# The data, and the addresses of scratch memory.
JOB = np.dtype(
    [
        ("features", "i8"),
        ("has_pixels", "?"),
        ("is_regression", "?"),
        ("may_round", "?"),  # whether products may use 16-bit integers
        ("input_slopes", "i8"),  # for the gradient of a batch's inputs, or 0 if none is wanted
        ("draws", "i8"),
        ("gradient", "i8"),
        ("workspace", "i8"),
        ("rule", RULE),
    ],
    align=True,
)


@inner
def _sum_rows(matrix: Any, rows: int, width: int, sums: Any) -> None:
    for column in range(width):
        sums[column] = 0
    for row in range(rows):
        line = shift(matrix, row * width)
        for column in range(width):
            sums[column] += line[column]


@inner
def _gradient(
    job: Any,
    left: Matrix,
    right: Matrix,
    shape: tuple[int, int, int],
    factor: float,
    out: int,
    keep: float,
    base: Matrix,
) -> None:
    """A product of the backward pass, which is rough where that is allowed and pays."""
    rows, depth, width = shape
    is_large = rows >= _ROUGH_ROWS and depth >= _ROUGH_DEPTH and width >= PANEL
    if right.layout == PIXELS or (job.may_round and is_large):
        _multiply_roughly(left, right, shape, factor, out, keep, base, job.workspace)
    else:
        multiply(left, right, shape, factor, out, keep, base, job.workspace)


@inlined
def _forward(job: Any, layer: Any, size: int, noise: int, seed: int, pixel_scale: float) -> None:
    """`pixel_scale` is what a byte of the inputs stands for, or 0 if they are floats."""
    count = size * layer.fan_in
    if noise:
        draw(seed, count, job.draws)
    if not pixel_scale:
        activate(layer, layer.inputs, count, layer.relu, noise, job.draws)
    elif noise:
        drop_pixels(layer, count, job.draws)
    inputs = Matrix(layer.inputs, layer.fan_in, PIXELS if pixel_scale else ROWS)
    weight = Matrix(layer.weight.values, layer.fan_in, COLUMNS)
    bias = Matrix(layer.bias.values, 0, ROWS)
    shape = size, layer.fan_in, layer.fan_out
    has_bias = 1.0 if bias.address else 0.0
    out = layer.outputs
    if pixel_scale:
        _multiply_pixels(inputs, weight, shape, pixel_scale, out, has_bias, bias, job.workspace)
    else:
        multiply(inputs, weight, shape, 1.0, out, has_bias, bias, job.workspace)


@inlined
def _backward(job: Any, layer: Any, size: int, seed: int, below: int, is_selective: bool) -> None:
    slopes, weight = (
        Matrix(layer.slopes, layer.fan_out, ROWS),
        Matrix(layer.weight.values, layer.fan_in, ROWS),
    )
    shape = size, layer.fan_out, layer.fan_in
    if WIDE_REGISTERS and is_selective:
        operands = floats(layer.inputs), floats(slopes.address), floats(weight.address)
        multiply_where(*operands, shape, floats(below), job.workspace)
    else:
        _gradient(job, slopes, weight, shape, 1.0, below, 0.0, weight)
    pass_back(layer, below, size * layer.fan_in, seed, job.draws)


@inlined
def _by_the_inputs(job: Any, layer: Any, size: int) -> tuple[bool, bool]:
    """Whether to skip the inputs' zeros, not the slopes'.

    The first answer is for the backward product, and the second for the weights' gradient.
    """
    if size <= _TURNING or layer.fan_out < PANEL:
        return False, False
    inputs = density(floats(layer.inputs), layer.fan_in, size, layer.fan_in)
    slopes = density(floats(layer.slopes), layer.fan_out, size, layer.fan_out)
    slopes = min(slopes, SKIPPING.densest)
    padded = -(-layer.fan_out // DEPTH) * DEPTH
    cost = _ROUGH_COST if job.may_round else 1.0
    selecting_pays = (inputs + _SELECTING) * padded < cost * slopes * layer.fan_out
    turning_pays = cost * (slopes - inputs) * size > _TURNING
    # Only ReLU passes no gradient to an input of 0.
    return layer.relu and selecting_pays, turning_pays


@inlined
def _learn(
    job: Any, layer: Any, size: int, lr: float, step: int, pixel_scale: float, is_turned: bool
) -> None:
    slopes, weight = (
        Matrix(layer.slopes, layer.fan_out, COLUMNS),
        Matrix(layer.weight.values, layer.fan_in, ROWS),
    )
    inputs = Matrix(layer.inputs, layer.fan_in, PIXELS if pixel_scale else ROWS)
    rule, shape, scale = job.rule, (layer.fan_out, size, layer.fan_in), pixel_scale or 1.0
    count = layer.fan_out * layer.fan_in
    if is_turned:
        # A product skips the zeros of its left operand only, so this one is taken the other way
        # round.
        flipped = job.gradient + 4 * count
        inputs, slopes = (
            Matrix(layer.inputs, layer.fan_in, COLUMNS),
            Matrix(layer.slopes, layer.fan_out, ROWS),
        )
        _gradient(job, inputs, slopes, shape[::-1], 1.0, flipped, 0.0, weight)
        transpose(
            floats(flipped),
            layer.fan_out,
            layer.fan_in,
            layer.fan_out,
            floats(job.gradient),
            layer.fan_in,
        )
        update(layer.weight, job.gradient, count, rule, lr, step)
    elif rule.is_adam or rule.beta1:
        _gradient(job, slopes, inputs, shape, scale, job.gradient, 0.0, weight)
        update(layer.weight, job.gradient, count, rule, lr, step)
    else:  # plain SGD adds the gradient to the weights as it is computed, and so never stores it
        keep = 1 - lr * rule.decay
        _gradient(job, slopes, inputs, shape, -lr * scale, weight.address, keep, weight)
    if layer.bias.values:
        _sum_rows(floats(layer.slopes), size, layer.fan_out, floats(job.gradient))
        update(layer.bias, job.gradient, layer.fan_out, rule, lr, step)


_RECORDS = from_dtype(JOB)[::1], from_dtype(LAYER)[::1]


@entry(
    *_RECORDS,
    int64[::1],
    float32[::1],
    int64[::1],
    int64[:, ::1],
    float64[::1],
    int64,
    float32[:, ::1],
)
def run_batches(
    jobs: Any,
    layers: Any,
    rows: np.ndarray,
    targets: np.ndarray,
    bounds: np.ndarray,
    seeds: np.ndarray,
    lrs: np.ndarray,
    steps_taken: int,
    outputs: np.ndarray,
) -> tuple[float, int]:
    """The summed loss and the hits of the batches `rows[bounds[i] : bounds[i + 1]]`.

    `targets` lines up with `rows`. Trains if given `lrs`, one a batch, and `seeds`, one a batch and
    layer. Otherwise it fills those rows of `outputs`.
    """
    job, first, last, trains = jobs[0], layers[0], layers[-1], len(lrs) > 0
    row_bytes, pixel_scale = first.fan_in * (1 if job.has_pixels else 4), 0.0
    # Pixels stay bytes unless something other than a mask is to act on them.
    is_gaussian = trains and first.noise == GAUSSIAN
    if job.may_round and job.has_pixels and not first.relu and not is_gaussian:
        pixel_scale = PIXEL_SCALE * (first.scale if trains else 1.0)
    loss, hits = 0.0, 0
    for batch in range(len(bounds) - 1):
        start, size = bounds[batch], bounds[batch + 1] - bounds[batch]
        fetch(
            job.features,
            row_bytes,
            rows[start : start + size],
            first.inputs,
            job.has_pixels and not pixel_scale,
        )
        if not trains:
            last.outputs = address_of(outputs) + start * outputs.strides[0]
        for depth in range(len(layers)):
            noise, seed = (layers[depth].noise, seeds[batch, depth]) if trains else (NO_NOISE, 0)
            _forward(job, layers[depth], size, noise, seed, 0.0 if depth else pixel_scale)

        given, wanted, slopes = (
            floats(last.outputs),
            shift(floats(address_of(targets)), start),
            floats(last.slopes),
        )
        if job.is_regression:
            batch_loss, batch_hits = losses.squared_error(given, wanted, size, slopes)
        elif last.fan_out == 1:
            batch_loss, batch_hits = losses.logistic_loss(given, wanted, size, slopes)
        else:
            batch_loss, batch_hits = losses.cross_entropy(given, wanted, size, last.fan_out, slopes)
        loss, hits = loss + batch_loss, hits + batch_hits

        if trains:
            for depth in range(len(layers) - 1, -1, -1):
                layer, is_turned, step = layers[depth], False, steps_taken + batch + 1
                below = layers[depth - 1].slopes if depth else job.input_slopes
                if below:
                    is_selective, is_turned = _by_the_inputs(job, layer, size)
                    _backward(job, layer, size, seeds[batch, depth], below, is_selective)
                _learn(job, layer, size, lrs[batch], step, 0.0 if depth else pixel_scale, is_turned)
    return loss, hits
