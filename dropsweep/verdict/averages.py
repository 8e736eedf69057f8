"""Means and deviations over trials. Unlike a `Summary`, they pass over what was not measured."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from dropsweep.core.measures import Measure
from dropsweep.core.trial import Record
from dropsweep.storage import columns


def mean_over(records: Sequence[Record], measure: Measure) -> float:
    values = _measured(records, measure)
    if not values:
        return math.nan
    return float(np.mean(values))


def deviation_over(records: Sequence[Record], measure: Measure) -> float:
    values = _measured(records, measure)
    if len(values) < 2:
        return math.nan
    return float(np.std(values, ddof=1))


def _measured(records: Sequence[Record], measure: Measure) -> list[float]:
    return [record.metrics[measure] for record in records if record.metrics.has(measure)]


def epochs_of(history: pd.DataFrame, records: Iterable[Record]) -> pd.DataFrame:
    """The rows of one sweep's history that belong to these trials."""
    numbers = [record.number for record in records]
    return history[history[columns.TRIAL].isin(numbers)]


def mean_by_epoch(epochs: pd.DataFrame, measure: Measure) -> pd.Series:
    """The mean over trials, indexed by the epochs at which any of them has a value."""
    if measure.name not in epochs:
        return pd.Series(dtype=float)
    return epochs.groupby(columns.EPOCH)[measure.name].mean().dropna()
