"""What each source of data hands to the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dropsweep.data.splits import Split


@dataclass
class Decoded:
    features: (
        np.ndarray
    )  # an example a row; uint8 for pixels, which training divides by 255, else float32
    labels: np.ndarray  # int64 class numbers, or float32 scaled values
    split: Split
    inputs: dict[str, Any]  # the fitted encoders: what it takes to feed new examples to the weights
    notes: list[str]  # how the data was read, for the user
    ids: np.ndarray | None = None  # the features unscaled, if they may be token IDs

    @property
    def is_test(self) -> np.ndarray:
        return self.split.is_test


@dataclass
class Source:
    files: Sequence[Path] | None  # what the decoded data depends on; None if that cannot be known
    decode: Callable[[], Decoded]
