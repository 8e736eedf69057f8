"""The forward and backward pass of a linear layer, with bias and ReLU in one sweep."""

import numpy as np

from dropsweep.kernels.jit import entry
from dropsweep.kernels.product import product


@entry("(float32[:, ::1], float32[:, ::1], float32[::1], boolean)")
def forward(inputs: np.ndarray, weight: np.ndarray, bias: np.ndarray, relu: bool) -> np.ndarray:
    out = product(inputs, False, weight, True)
    zero = np.float32(0)
    for row in range(out.shape[0]):
        line = out[row]
        for unit in range(len(line)):
            value = line[unit] + bias[unit]
            line[unit] = zero if relu and value < zero else value  # written so that NaN passes
    return out


@entry("(float32[:, ::1], float32[:, ::1], float32[:, ::1], float32[:, ::1], boolean, boolean)")
def backward(
    upstream: np.ndarray,
    inputs: np.ndarray,
    weight: np.ndarray,
    outputs: np.ndarray,
    relu: bool,
    for_inputs: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradients of the inputs (no rows unless asked for), the weight and the bias."""
    zero = np.float32(0)
    delta, for_bias = np.empty_like(upstream), np.zeros(upstream.shape[1], np.float32)
    for row in range(delta.shape[0]):
        line, above, active = delta[row], upstream[row], outputs[row]
        for unit in range(len(line)):
            # An output of zero was clipped, so nothing flows back through it.
            value = above[unit]
            line[unit] = zero if relu and active[unit] == zero else value
            for_bias[unit] += line[unit]
    below = product(delta, False, weight, False) if for_inputs else np.empty((0, 0), np.float32)
    return below, product(delta, True, inputs, False), for_bias
