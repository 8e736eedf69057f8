"""Standardising one column or channel, and telling token IDs, which are left as they are."""

from typing import NamedTuple

import numpy as np

_ID_LIMIT = 2**31


class Standardisation(NamedTuple):
    mean: float
    scale: float


def fit_scale(training: np.ndarray) -> Standardisation:
    """The mean and the deviation of the values that are not NaN.

    If they do not vary, the scale is 1, so that nothing is divided by 0.
    """
    values = training.astype(np.float64, copy=False)
    values = values[~np.isnan(values)]
    if not values.size:
        return Standardisation(mean=0.0, scale=1.0)
    mean = float(values.mean())
    if values.min() == values.max():
        return Standardisation(mean, scale=1.0)
    return Standardisation(mean, scale=float(values.std()))


def scaled(values: np.ndarray, mean: float, scale: float) -> np.ndarray:
    """The values standardised, as float32. NaN stays, for a `Shaping` to fill."""
    standardised = (values.astype(np.float64, copy=False) - mean) / scale
    return standardised.astype(np.float32)


def are_ids(values: np.ndarray) -> bool:
    """Whether all are whole numbers from 0 up, which an Embedding could take."""
    are_in_range = (values >= 0) & (values < _ID_LIMIT)
    are_whole = values == np.floor(values)
    return bool((are_in_range & are_whole).all())
