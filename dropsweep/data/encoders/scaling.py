"""Standardising one column or channel."""

import numpy as np


def fit_scale(training: np.ndarray) -> tuple[float, float]:
    """The mean and the deviation of the values that are not NaN."""
    known = training.astype(np.float64, copy=False)
    known = known[~np.isnan(known)]
    mean = float(known.mean()) if known.size else 0.0
    return mean, float(known.std()) if known.size and known.min() < known.max() else 1.0


def scaled(values: np.ndarray, mean: float, scale: float) -> np.ndarray:
    """NaN becomes the mean."""
    return np.nan_to_num((values.astype(np.float64, copy=False) - mean) / scale, copy=False).astype(
        np.float32
    )


def are_ids(values: np.ndarray) -> bool:
    return bool(((values >= 0) & (values < 2**31) & (values == np.floor(values))).all())
