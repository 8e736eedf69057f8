"""What each training step needs before the model runs: its rows of the data, and random bits."""

import numpy as np

from dropsweep.kernels.jit import entry
from dropsweep.kernels.vectors import prefetch

ROWS_AHEAD = 4


@entry("(uint8[:, ::1], int64[::1], float64)")
def gather(features: np.ndarray, rows: np.ndarray, scale: float) -> np.ndarray:
    """features[rows] * scale as float32, in one pass."""
    out, factor = np.empty((len(rows), features.shape[1]), np.float32), np.float32(scale)
    for index, row in enumerate(rows):
        # Shuffled rows come from main memory, in an order that the CPU cannot guess.
        ahead = rows[min(index + ROWS_AHEAD, len(rows) - 1)] * features.shape[1]
        for column in range(0, features.shape[1], 64 // features.itemsize):
            prefetch(features, ahead + column)
        source, line = features[row], out[index]
        for column in range(len(line)):
            line[column] = np.float32(source[column]) * factor
    return out


@entry("(int64, int64)")
def random_words(seed: int, count: int) -> np.ndarray:
    """The SplitMix64 stream. Each word depends on its position alone, so the loop vectorises."""
    words = np.empty(count, np.uint64)
    for index in range(count):
        word = np.uint64(seed) + np.uint64(index + 1) * np.uint64(0x9E3779B97F4A7C15)
        word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        words[index] = word ^ (word >> np.uint64(31))
    return words
