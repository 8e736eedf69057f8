"""A model and a data set of your own. Nothing here imports dropsweep."""

import math

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

ARMS = 3
TWIST = 3  # How far an arm turns between the centre and the rim, in radians.
BLUR = 0.3  # The standard deviation of a point's angle, in radians.


class Spirals(Dataset):
    """Three noisy spiral arms in two columns. A point's label is its arm.

    There are also `distractors` columns of pure noise, which invite overfitting.
    """

    def __init__(self, size: int, seed: int, distractors: int = 6) -> None:
        generator = torch.Generator().manual_seed(seed)
        self.labels = torch.arange(size) % ARMS

        radius = torch.rand(size, generator=generator)
        start_of_arm = 2 * math.pi * self.labels / ARMS
        blur = BLUR * torch.randn(size, generator=generator)
        angle = start_of_arm + TWIST * radius + blur
        x = radius * angle.cos()
        y = radius * angle.sin()

        noise = torch.randn(size, distractors, generator=generator)
        self.points = torch.column_stack([x, y, noise])

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        return self.points[index], self.labels[index]


class Residual(nn.Module):
    """A network with one residual block.

    `in_features` and `n_classes` come from the data, the rates from the sweep, and `width` from
    the config.
    """

    def __init__(
        self, in_features: int, n_classes: int, dropout1: float, dropout2: float, width: int
    ) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Flatten(),
            nn.Linear(in_features, width),
            nn.GELU(),
            nn.Dropout(dropout1),
        )
        self.block = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, width),
            nn.GELU(),
            nn.Dropout(dropout2),
        )
        self.head = nn.Linear(width, n_classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        x = x + self.block(x)
        return self.head(x)
