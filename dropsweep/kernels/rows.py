"""Fetching a batch's rows of the data."""

from typing import Any

import numpy as np
from numba import int64, uint8

from dropsweep.kernels.jit import entry, inner
from dropsweep.kernels.memory import address_of, floats, prefetch, shift, uint8s

ROWS_AHEAD = 4
PIXEL_SCALE = 1 / 255


@inner
def fetch(features: int, row_bytes: int, rows: Any, out: int, scales_pixels: bool) -> None:
    """Copy rows byte for byte, or turn each byte into a float from 0 to 1."""
    stored = uint8s(features)
    for index in range(len(rows)):
        # Shuffled rows come from main memory, in an order that the CPU cannot guess.
        ahead = rows[min(index + ROWS_AHEAD, len(rows) - 1)] * row_bytes
        for byte in range(0, row_bytes + 63, 64):
            prefetch(stored, ahead + byte)
        source = shift(stored, rows[index] * row_bytes)
        if scales_pixels:
            line = shift(floats(out), index * row_bytes)
            for byte in range(row_bytes):
                line[byte] = np.float32(source[byte]) * np.float32(PIXEL_SCALE)
        else:
            copy = shift(uint8s(out), index * row_bytes)
            for byte in range(row_bytes):
                copy[byte] = source[byte]


@entry(uint8[:, ::1], int64[::1])
def scaled_pixels(pixels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    out = np.empty((len(rows), pixels.shape[1]), np.float32)
    fetch(address_of(pixels), pixels.shape[1], rows, address_of(out), np.bool_(1))
    return out
