"""The splits of a prepared data set, on a device, cut into batches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dropsweep.data.prepared import PreparedData, SplitRows
from dropsweep.kernels.rows import PIXEL_SCALE, scaled_pixels


@dataclass(frozen=True)
class Split:
    """Some rows of a data set. The splits of one data set share its features and labels."""

    # Every stored example, flat. On the CPU this is a view of the cache that all workers share.
    features: Tensor
    labels: Tensor
    rows: Tensor  # the examples that belong to this split
    shape: tuple[int, ...]  # of one example, as a model gets it

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_regression(self) -> bool:
        return self.labels.is_floating_point()

    @cached_property
    def highest_label(self) -> int:
        return int(self.labels.max())

    def targets(self) -> np.ndarray:
        return self.labels[self.rows].cpu().numpy()

    def order(self, shuffler: torch.Generator | None) -> Tensor:
        """The rows, shuffled if there is a `shuffler`."""
        if shuffler is None:
            return self.rows
        permutation = torch.randperm(len(self), generator=shuffler)
        return self.rows[permutation.to(self.rows.device)]

    def batch_sizes(self, size: int) -> list[int]:
        n_full_batches, left_over = divmod(len(self), size)
        sizes = [size] * n_full_batches
        if sizes and left_over == 1:
            sizes[-1] += 1  # batch normalisation cannot train on a lone example
        elif left_over:
            sizes.append(left_over)
        return sizes

    def batches(
        self, size: int, shuffler: torch.Generator | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """The rows and the labels of each batch."""
        rows = self.order(shuffler)
        labels = self.labels[rows]
        sizes = self.batch_sizes(size)
        return zip(rows.split(sizes), labels.split(sizes), strict=True)

    def inputs(self, rows: Tensor) -> Tensor:
        """These examples, as a model gets them."""
        return self._flat_inputs(rows).view(-1, *self.shape)

    def _flat_inputs(self, rows: Tensor) -> Tensor:
        """Pixels are scaled to [0, 1]. Floats, and integers such as token IDs, stay as they are."""
        if self.features.dtype != torch.uint8:
            return self.features.index_select(0, rows)
        if self.features.is_cpu:
            return torch.from_numpy(scaled_pixels(self.features.numpy(), rows.numpy()))
        return self.features.index_select(0, rows) * PIXEL_SCALE


@dataclass(frozen=True)
class Splits:
    train: Split
    test: Split
    holdout: Split
    shaping: dict[str, Any] | None = None  # of a fold's features, as inputs.json has it


def load_splits(data: PreparedData, device: torch.device) -> Splits:
    """The one split or, to try a model on, a fold."""
    return load_folds(data, device, seed=0)[0]


def load_folds(data: PreparedData, device: torch.device, seed: int) -> list[Splits]:
    """One split is like a single fold, which is the same for every seed."""
    if data.n_folds:
        return _shuffled_folds(data, device, seed)
    return [_one_split(data, device)]


@lru_cache(maxsize=2)
def _one_split(data: PreparedData, device: torch.device) -> Splits:
    features, labels = (torch.from_numpy(array).to(device) for array in data.arrays())
    return _splits_of(features, labels, data.rows(), data.shape)


@lru_cache(maxsize=1)
def _shuffled_folds(data: PreparedData, device: torch.device, seed: int) -> list[Splits]:
    # This brings in pandas, which the built-in data sets do without.
    from dropsweep.data.fold_inputs import inputs_by_fold

    labels = torch.from_numpy(data.arrays().labels).to(device)
    folds = []
    for fold in inputs_by_fold(data, seed):
        features = torch.from_numpy(fold.features).to(device)
        splits = _splits_of(features, labels, fold.rows, data.shape)
        folds.append(replace(splits, shaping=fold.shaping.stored()))
    return folds


def _splits_of(features: Tensor, labels: Tensor, rows: SplitRows, shape: tuple[int, ...]) -> Splits:
    def split_of(its_rows: np.ndarray) -> Split:
        return Split(features, labels, torch.from_numpy(its_rows).to(features.device), shape)

    return Splits(split_of(rows.train), split_of(rows.test), split_of(rows.holdout))
