"""What each source of data hands to the cache, and the steps that sources share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from dropsweep.config.data_schema import DataConfig
from dropsweep.errors import DropsweepError

SPLIT_SEED = 0  # splits do not follow `seed`: every trial must be scored on the same examples
MIN_CLASS_ROWS = 5
CLASSES_NAMED = 30
MAX_DISTINCT_VALUES = 20  # past this, numbers look like measurements rather than names


@dataclass
class Decoded:
    features: np.ndarray  # an example a row; uint8 for pixels, which training divides by 255, else float32
    labels: np.ndarray
    is_test: np.ndarray
    classes: list[str]
    notes: list[str] = field(default_factory=list)  # how the data was read, for the user
    encoding: dict[str, Any] = field(default_factory=dict)  # what it takes to feed new examples to the weights


@dataclass
class Source:
    files: Sequence[Path] | None  # what the decoded data depends on; None if that cannot be known
    decode: Callable[[], Decoded]


def check_size(n_bytes: float, what: str, config: DataConfig) -> None:
    limit = config.max_gib or psutil.virtual_memory().total / 2**31
    if n_bytes / 2**30 > limit:
        raise DropsweepError(
            f"{what} would take about {n_bytes / 2**30:.3g} GiB of memory, and the limit is {limit:.3g} GiB "
            "(by default half of this machine's). Use less data, or raise data.max_gib."
        )


def existing_file(path: str, key: str) -> Path:
    if not Path(path).is_file():
        raise DropsweepError(f"{key}: there is no file at {path}.")
    return Path(path)


def rank_within_class(labels: np.ndarray) -> np.ndarray:
    """Each example's place in a fixed shuffle of its class, from 0."""
    shuffled = np.random.RandomState(SPLIT_SEED).permutation(len(labels))  # RandomState's stream is frozen
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels)
    rank = np.empty(len(labels), np.int64)
    rank[order] = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    return rank


def label_and_split(
    values: np.ndarray, is_test: np.ndarray | None, test_share: float, what: str
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Number the classes and, unless the test examples are given, draw a stratified test split."""
    import pandas as pd

    labels, distinct = pd.factorize(values, sort=True)
    if labels.min() < 0:
        raise DropsweepError(f"{what} is missing for example {labels.argmin() + 1}.")
    numeric = distinct.dtype.kind in "fiu"
    many = len(distinct) > MAX_DISTINCT_VALUES
    if numeric and many and ((distinct % 1).any() or np.median(np.bincount(labels)) < 2 * MIN_CLASS_ROWS):
        raise DropsweepError(
            f"{what} looks continuous: it has {len(distinct):,} distinct numbers in {len(values):,} rows. "
            "dropsweep classifies; choose a column of classes, or bin the values first."
        )
    classes = [f"{value:.15g}" if numeric else str(value) for value in distinct]
    if len(classes) < 2:
        raise DropsweepError(f"{what} has only one class, '{classes[0]}'. At least two are needed.")

    if is_test is not None:
        unseen = np.bincount(labels[~is_test], minlength=len(classes)) == 0
        if unseen.any():
            raise DropsweepError(f"{what}: class '{classes[unseen.argmax()]}' is in the test data only.")
        return labels, classes, is_test
    counts = np.bincount(labels)
    if rare := [f"'{classes[index]}' ({counts[index]})" for index in np.flatnonzero(counts < MIN_CLASS_ROWS)]:
        more = f" and {len(rare) - 5:,} more" if len(rare) > 5 else ""
        raise DropsweepError(
            f"{what} has classes with too few rows to split: {', '.join(rare[:5])}{more}. "
            f"Each needs {MIN_CLASS_ROWS}; merge them or remove their rows."
        )
    quotas = np.clip(np.round(counts * test_share), 1, counts - 1)
    return labels, classes, rank_within_class(labels) < quotas[labels]


def name_classes(classes: list[str]) -> str:
    more = f" and {len(classes) - CLASSES_NAMED:,} more" * (len(classes) > CLASSES_NAMED)
    return f"classes: {', '.join(classes[:CLASSES_NAMED])}{more}"


def standardise(values: np.ndarray, is_test: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Scale by the training rows' mean and deviation, which are returned too. NaN becomes the mean."""
    known = values[~is_test]
    known = known[~np.isnan(known)]
    mean = float(known.mean(dtype=np.float64)) if known.size else 0.0
    scale = float(known.std(dtype=np.float64)) if known.size and known.min() < known.max() else 1.0
    return np.nan_to_num((values - mean) / scale, copy=False).astype(np.float32, copy=False), mean, scale
