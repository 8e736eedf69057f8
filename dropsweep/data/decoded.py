"""What each source of data hands to the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dropsweep.data.folds import Folds
from dropsweep.data.splits import Division


@dataclass
class Decoded:
    """A data set as the arrays that training takes.

    Attributes:
        features: An example a row. Pixels are uint8, which training divides by 255. Anything
            else is float32. With folds they are not yet shaped, as each fold does that for itself.
        labels: Class numbers as int64, or scaled values as float32.
        division: Which examples are trained on.
        inputs: The fitted encoders, which it takes to feed new examples to the weights.
        notes: How the data was read, for the user.
        ids: The features unscaled, if they may be token IDs.
        n_bins: How many bins each number is also given as.
    """

    features: np.ndarray
    labels: np.ndarray
    division: Division | Folds
    inputs: dict[str, Any]
    notes: list[str]
    ids: np.ndarray | None = None
    n_bins: int = 0


@dataclass
class Source:
    """Data that has been found, and is decoded only if the cache lacks it.

    Attributes:
        files: What the decoded data depends on. None if that cannot be known.
        decode: Reads the data.
    """

    files: Sequence[Path] | None
    decode: Callable[[], Decoded]
