"""A handle on decoded data in the cache, and its division into training, test and holdout rows."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dropsweep.data.decoded import SPLIT_SEED, rank_within_class
from dropsweep.errors import DropsweepError


@dataclass(frozen=True)
class PreparedData:
    folder: Path
    fingerprint: str  # of the decoded contents, so a moved or recompressed file is the same data
    shape: tuple[int, ...]
    classes: tuple[str, ...]
    train_size: int | None
    holdout: float
    notes: list[str] = field(compare=False)
    encoding: dict[str, Any] = field(compare=False)

    def _load(self, name: str) -> np.ndarray:
        # Copy-on-write, because torch refuses read-only arrays. Nothing writes, so the pages stay shared.
        return np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="c"))

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Flat features and labels of every example."""
        return self._load("features"), self._load("labels")

    def rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indices of the training, test and holdout examples."""
        is_test = self._load("is_test")
        train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
        # Drawn without a look at the labels, so that nothing about the holdout can reach the search.
        test = np.random.RandomState(SPLIT_SEED).permutation(test)
        held = min(round(len(test) * self.holdout), len(test) - 1)
        return self._subset(train), np.sort(test[held:]), np.sort(test[:held])

    def _subset(self, train: np.ndarray) -> np.ndarray:
        if self.train_size is None:
            return train
        if not len(self.classes) <= self.train_size <= len(train):
            raise DropsweepError(
                f"data.train_size must be from {len(self.classes)} (one example a class) to {len(train)} "
                f"(the whole training split); got {self.train_size}."
            )
        labels = self._load("labels")[train]
        depth = rank_within_class(labels) / np.bincount(labels)[labels]
        return np.sort(train[np.argsort(depth, kind="stable")[: self.train_size]])
