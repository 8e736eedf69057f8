"""A handle on decoded data in the cache, and its division into training, test and holdout rows."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dropsweep.data.splits import cut_holdout, rank_within_class
from dropsweep.errors import DropsweepError

FACTS_FILE = "facts.json"


@dataclass(frozen=True)
class PreparedData:
    folder: Path
    fingerprint: str  # of the decoded contents, so a moved or recompressed file is the same data
    shape: tuple[int, ...]
    classes: tuple[str, ...]  # none for regression
    train_size: int | None
    holdout: float
    notes: list[str] = field(compare=False)
    as_ids: bool = (
        False  # give the features as the integers that they were, for a model with an Embedding
    )

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def n_outputs(self) -> int:
        return len(self.classes) or 1

    @property
    def has_ids(self) -> bool:
        """Whether the source's features were integers that may be token IDs."""
        return (self.folder / "ids.npy").exists()

    def _load(self, name: str) -> np.ndarray:
        # Copy-on-write, because torch refuses read-only arrays. Nothing writes, so the pages stay shared.
        return np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="c"))

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Flat features of every example, and their class numbers or scaled target values."""
        return self._load("ids").astype(np.int64) if self.as_ids else self._load(
            "features"
        ), self._load("labels")

    def groups(self) -> np.ndarray | None:
        """A number for each example, shared by those that belong together. None if each stands alone."""
        return self._load("groups") if (self.folder / "groups.npy").exists() else None

    def inputs(self) -> dict[str, Any]:
        """The fitted encoders, as `Encoder.load` takes them."""
        return json.loads((self.folder / FACTS_FILE).read_bytes())["inputs"] | {
            "as_ids": self.as_ids
        }

    def rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indices of the training, test and holdout examples."""
        is_test = self._load("is_test")
        train, unseen = np.flatnonzero(~is_test), np.flatnonzero(is_test)
        in_test, in_holdout = cut_holdout(self._load("turns"), self.holdout)
        return self._subset(train), unseen[in_test], unseen[in_holdout]

    def _subset(self, train: np.ndarray) -> np.ndarray:
        if self.train_size is None:
            return train
        if not self.n_outputs <= self.train_size <= len(train):
            raise DropsweepError(
                f"data.train_size must be from {self.n_outputs}{' (one example a class)' * bool(self.classes)} "
                f"to {len(train)} (the whole training split); got {self.train_size}."
            )
        labels = self._load("labels")[train] if self.classes else np.zeros(len(train), np.int64)
        depth = rank_within_class(labels) / np.bincount(labels)[labels]
        return np.sort(train[np.argsort(depth, kind="stable")[: self.train_size]])
