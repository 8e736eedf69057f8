"""The optimizers' steps, as torch.optim defines them."""

import math
from typing import Any

import numpy as np

from dropsweep.kernels.jit import inner
from dropsweep.kernels.memory import floats

# `decay` joins the gradient, whereas AdamW's `shrink` acts on the weights. SGD's momentum is in
# `beta1`.
RULE = np.dtype(
    [("is_adam", "?"), *((name, "f8") for name in ("decay", "shrink", "beta1", "beta2", "eps"))],
    True,
)
# The addresses of a parameter and of the optimizer's averages for it.
PARAMETER = np.dtype([("values", "i8"), ("means", "i8"), ("squares", "i8")], True)


@inner
def update(parameter: Any, gradient: int, count: int, rule: Any, lr: float, step: int) -> None:
    """`step` counts from 1."""
    f = np.float32
    values, means, squares = (
        floats(parameter.values),
        floats(parameter.means),
        floats(parameter.squares),
    )
    slopes, decay, beta1 = floats(gradient), f(rule.decay), f(rule.beta1)
    if not rule.is_adam:
        for index in range(count):
            means[index] = mean = beta1 * means[index] + (slopes[index] + decay * values[index])
            values[index] -= f(lr) * mean
        return
    root = math.sqrt(1 - rule.beta2 ** float(step))
    size, eps, keep = (
        f(lr * root / (1 - rule.beta1 ** float(step))),
        f(rule.eps * root),
        f(1 - lr * rule.shrink),
    )
    rest1, beta2, rest2 = f(1 - rule.beta1), f(rule.beta2), f(1 - rule.beta2)
    for index in range(count):
        slope = slopes[index] + decay * values[index]
        means[index] = mean = beta1 * means[index] + rest1 * slope
        squares[index] = square = beta2 * squares[index] + rest2 * slope * slope
        values[index] = keep * values[index] - size * mean / (math.sqrt(square) + eps)
