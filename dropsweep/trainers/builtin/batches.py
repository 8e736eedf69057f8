"""The splits of a prepared data set, on a device, cut into batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import torch
from torch import Tensor

from dropsweep.data.prepared import PreparedData
from dropsweep.kernels.rows import PIXEL_SCALE, scaled_pixels


@dataclass(frozen=True)
class Split:
    features: (
        Tensor  # every stored example, flat; on the CPU a view of the cache that all workers share
    )
    labels: Tensor
    rows: Tensor  # the examples that belong to this split
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_regression(self) -> bool:
        return self.labels.is_floating_point()

    @cached_property
    def highest_label(self) -> int:
        return int(self.labels.max())

    def order(self, shuffler: torch.Generator | None) -> Tensor:
        if shuffler is None:
            return self.rows
        return self.rows[torch.randperm(len(self), generator=shuffler).to(self.rows.device)]

    def batch_sizes(self, size: int) -> list[int]:
        whole, rest = divmod(len(self), size)
        if whole and rest == 1:  # batch normalisation cannot train on a lone example
            return [size] * (whole - 1) + [size + 1]
        return [size] * whole + [rest] * (rest > 0)

    def batches(
        self, size: int, shuffler: torch.Generator | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """The rows and the labels of each."""
        order, sizes = self.order(shuffler), self.batch_sizes(size)
        return zip(order.split(sizes), self.labels[order].split(sizes), strict=True)

    def inputs(self, rows: Tensor) -> Tensor:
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


@lru_cache(maxsize=2)
def load_splits(data: PreparedData, device: torch.device) -> Splits:
    features, labels = (torch.from_numpy(array).to(device) for array in data.arrays())
    return Splits(
        *(
            Split(features, labels, torch.from_numpy(rows).to(device), data.shape)
            for rows in data.rows()
        )
    )
