"""A model and a data set of your own. Nothing here imports dropsweep."""

import math

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset


class Spirals(Dataset):
    """Three noisy spiral arms in two columns, among columns of pure noise that invite overfitting."""

    def __init__(self, size: int, seed: int, distractors: int = 6) -> None:
        generator = torch.Generator().manual_seed(seed)
        self.labels = torch.arange(size) % 3
        radius = torch.rand(size, generator=generator)
        angle = (
            2 * math.pi * self.labels / 3
            + 3 * radius
            + 0.3 * torch.randn(size, generator=generator)
        )
        noise = torch.randn(size, distractors, generator=generator)
        self.points = torch.column_stack([radius * angle.cos(), radius * angle.sin(), noise])

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        return self.points[index], self.labels[index]


class Residual(nn.Module):
    """`in_features` and `n_classes` come from the data, the rates from the sweep, `width` from the config."""

    def __init__(
        self, in_features: int, n_classes: int, dropout1: float, dropout2: float, width: int
    ) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Flatten(), nn.Linear(in_features, width), nn.GELU(), nn.Dropout(dropout1)
        )
        self.block = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Dropout(dropout2)
        )
        self.head = nn.Linear(width, n_classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        return self.head(x + self.block(x))
