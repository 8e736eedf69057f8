"""A batch's summed loss, with the gradient of its mean in `slopes`."""

import math
from typing import Any

import numpy as np

from dropsweep.kernels.jit import inner
from dropsweep.kernels.memory import shift

_LOG_2, _LOWEST = math.log(2), -87.0  # below the latter, exp leaves the normal floats


@inner
def _exp(x: Any) -> Any:
    """For x <= 0, to within a few units in the last place.

    Unlike the C library's, it vectorises.
    """
    f = np.float32
    twos = np.floor(max(x, f(_LOWEST)) * f(1 / _LOG_2) + f(0.5))
    rest = (
        x - twos * f(0.693359375) - twos * f(_LOG_2 - 0.693359375)
    )  # in two parts, of which the first is exact
    series = f(1 / 24) + rest * (f(1 / 120) + rest * (f(1 / 720) + rest * f(1 / 5040)))
    series = f(1) + rest * (f(1) + rest * (f(1 / 2) + rest * (f(1 / 6) + rest * series)))
    return (
        f(0) if x < f(_LOWEST) else series * np.int32((np.int32(twos) + 127) << 23).view(np.float32)
    )


@inner
def squared_error(outputs: Any, targets: Any, rows: int, slopes: Any) -> tuple[float, int]:
    loss = 0.0
    for row in range(rows):
        error = outputs[row] - targets[row]
        loss += error * error
        slopes[row] = 2 * error / rows
    return loss, 0


@inner
def logistic_loss(logits: Any, labels: Any, rows: int, slopes: Any) -> tuple[float, int]:
    """Cross-entropy where one logit z stands for [0, z]."""
    loss, hits = 0.0, 0
    for row in range(rows):
        logit, label = np.float64(logits[row]), labels[row]
        loss += math.log1p(math.exp(-abs(logit))) + max(-logit if label else logit, 0.0)
        hits += (logit > 0) == (label > 0)
        slopes[row] = (1 / (1 + math.exp(-logit)) - label) / rows
    return loss, hits


@inner
def cross_entropy(
    logits: Any, labels: Any, rows: int, classes: int, slopes: Any
) -> tuple[float, int]:
    loss, hits = 0.0, 0
    for row in range(rows):
        line, slope, label = (
            shift(logits, row * classes),
            shift(slopes, row * classes),
            np.int64(labels[row]),
        )
        top, best = line[0], 0
        for column in range(1, classes):
            best = column if line[column] > top else best
            top = line[column] if line[column] > top else top
        hits += best == label
        loss += top - line[label]
        for column in range(classes):
            slope[column] = line[column] - top
    for index in range(rows * classes):
        slopes[index] = _exp(slopes[index])
    share = np.float32(1 / rows)
    for row in range(rows):
        slope, total = shift(slopes, row * classes), np.float32(0)
        for column in range(classes):
            total += slope[column]
        loss += math.log(total)
        for column in range(classes):
            slope[column] *= share / total
        slope[np.int64(labels[row])] -= share
    return loss, hits
