"""A handle on decoded data in the cache, and its division into training, test and holdout rows."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dropsweep.data.folds import draw_folds
from dropsweep.data.splits import cut_holdout, rank_within_class
from dropsweep.errors import DropsweepError

FACTS_FILE = "facts.json"
_NO_ROWS = np.empty(0, np.int64)


class ExampleArrays(NamedTuple):
    """The flat features of every example, and their class numbers or scaled target values."""

    features: np.ndarray
    labels: np.ndarray


class SplitRows(NamedTuple):
    """The indices of the examples in each split."""

    train: np.ndarray
    test: np.ndarray
    holdout: np.ndarray


def array_file(folder: Path, name: str) -> Path:
    """Where a folder of the cache keeps one of its arrays."""
    return folder / f"{name}.npy"


def read_facts(folder: Path) -> dict[str, Any]:
    """What a folder of the cache knows besides its arrays."""
    return json.loads((folder / FACTS_FILE).read_bytes())


@dataclass(frozen=True)
class PreparedData:
    """A data set in the cache. It holds no arrays itself, so it is cheap to send to a worker.

    Attributes:
        folder: Where the arrays are.
        fingerprint: A digest of the decoded contents, so that a moved or recompressed file is
            the same data.
        shape: The shape of one example.
        classes: The names of the classes. Regression has none.
        train_size: How many examples of the training split are used. None for all of them.
        holdout: The holdout's share of the examples that are not trained on.
        n_folds: How many folds it is cross-validated over. 0 if it has one split.
        n_bins: How many bins each number is also given as.
        notes: How the data was read, for the user.
        as_ids: Give the features as the integers that they were, for a model with an Embedding.
    """

    folder: Path
    fingerprint: str
    shape: tuple[int, ...]
    classes: tuple[str, ...]
    train_size: int | None
    holdout: float
    n_folds: int
    n_bins: int
    notes: list[str] = field(compare=False)
    as_ids: bool = False

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def n_outputs(self) -> int:
        return len(self.classes) or 1

    @property
    def is_table(self) -> bool:
        """Whether an example is a row of numbers, and not an image."""
        return len(self.shape) == 1

    @property
    def has_ids(self) -> bool:
        """Whether the source's features were integers that may be token IDs."""
        return array_file(self.folder, "ids").exists()

    def arrays(self) -> ExampleArrays:
        """Every example, whichever split it is in."""
        labels = self._load("labels")
        if self.as_ids:
            return ExampleArrays(self._load("ids").astype(np.int64), labels)
        return ExampleArrays(self._load("features"), labels)

    def groups(self) -> np.ndarray | None:
        """A number for each example, shared by those that belong together.

        None if each stands alone.
        """
        if not array_file(self.folder, "groups").exists():
            return None
        return self._load("groups")

    def inputs(self) -> dict[str, Any]:
        """The fitted encoders, as `Encoder.load` takes them."""
        stored = read_facts(self.folder)["inputs"]
        return stored | {"as_ids": self.as_ids}

    def rows(self) -> SplitRows:
        """Which examples are in the training split, the test split and the holdout.

        With folds, these are the rows that any fold trains on, which is all, and those that any
        fold scores, which leaves out the rarest classes. There is then no holdout.
        """
        if self.n_folds:
            is_scored = self._load("is_scored")
            return SplitRows(np.arange(len(is_scored)), np.flatnonzero(is_scored), _NO_ROWS)

        is_test = self._load("is_test")
        train = np.flatnonzero(~is_test)
        unseen = np.flatnonzero(is_test)
        cut = cut_holdout(self._load("turns"), self.holdout)
        self._require_train_size_within(len(train))
        return SplitRows(self._subset(train), test=unseen[cut.stays], holdout=unseen[cut.taken])

    def rows_by_fold(self, seed: int) -> list[SplitRows]:
        """The seed shuffles the folds. One split is like a single fold, and takes no notice."""
        if not self.n_folds:
            return [self.rows()]
        fold_of_row = draw_folds(self._strata(), self.groups(), self.n_folds, seed)
        is_scored = self._load("is_scored")
        by_fold = []
        for fold in range(self.n_folds):
            train = self._subset(np.flatnonzero(fold_of_row != fold))
            test = np.flatnonzero(is_scored & (fold_of_row == fold))
            # A fold that holds only rare classes would have nothing to score.
            if len(test):
                by_fold.append(SplitRows(train, test, _NO_ROWS))
        return by_fold

    @property
    def n_train(self) -> int:
        """The examples that one model trains on. Folds differ a little in this."""
        n_rows = len(self.rows().train)
        if not self.n_folds:
            return n_rows
        n_in_a_fold = n_rows * (self.n_folds - 1) // self.n_folds
        self._require_train_size_within(n_in_a_fold)
        return self.train_size or n_in_a_fold

    def _load(self, name: str) -> np.ndarray:
        # The map is copy-on-write, because torch refuses read-only arrays. Nothing writes to it,
        # so the pages stay shared.
        mapped = np.load(array_file(self.folder, name), mmap_mode="c")
        return np.asarray(mapped)

    def _strata(self) -> np.ndarray:
        """The class of each example. For regression, all examples form one stratum."""
        labels = self._load("labels")
        return labels if self.classes else np.zeros(len(labels), np.int64)

    def _require_train_size_within(self, n_available: int) -> None:
        if self.train_size is None or self.n_outputs <= self.train_size <= n_available:
            return
        why = " (one example a class)" if self.classes else ""
        raise DropsweepError(
            f"data.train_size must be from {self.n_outputs}{why} "
            f"to {n_available} (the whole training split); got {self.train_size}."
        )

    def _subset(self, train: np.ndarray) -> np.ndarray:
        """`train_size` of the training rows, with each class in its share of them all."""
        if self.train_size is None:
            return train
        strata = self._strata()[train]
        depth_in_class = rank_within_class(strata) / np.bincount(strata)[strata]
        shallowest = np.argsort(depth_in_class, kind="stable")[: self.train_size]
        return np.sort(train[shallowest])
