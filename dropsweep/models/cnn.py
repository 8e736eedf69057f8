"""A small convolutional network."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from dropsweep.errors import DropsweepError
from dropsweep.models.dropout import Dropout
from dropsweep.models.layers import initialise
from dropsweep.models.mlp import MLP, site_rates


class CNN(nn.Module):
    """`dropout0`; blocks of convolution, pooling and ReLU; `dropout1`; hidden layers with `dropout2`, `dropout3`..."""

    def __init__(
        self,
        input_shape: Sequence[int],
        n_classes: int,
        channels: Sequence[int] = (16, 32),
        hidden: Sequence[int] = (128,),
        dropout1: float = 0.2,
        dropout2: float = 0.5,
        noise: str = "bernoulli",
        init: str = "default",
        *,
        dropout0: float = 0.0,
        **later_rates: float | None,
    ) -> None:
        super().__init__()
        if len(input_shape) != 3:
            raise DropsweepError(
                f"model=cnn needs images, but an example of this data has shape {list(input_shape)}. Use model=mlp."
            )
        colours, *sides = input_shape
        self.input_dropout = Dropout(dropout0, noise)
        self.blocks = nn.Sequential()
        for inputs, outputs in pairwise([colours, *channels]):
            # Pooling before ReLU gives the same values as after it, and leaves ReLU a quarter of the work.
            pool = nn.MaxPool2d(2, ceil_mode=True)
            self.blocks.extend([nn.Conv2d(inputs, outputs, 3, padding=1), pool, nn.ReLU()])
            sides = [math.ceil(side / 2) for side in sides]
        self.dropout = Dropout(dropout1, noise)
        rates = site_rates(1 + len(hidden), dropout1, dropout2, later_rates)
        in_head: dict[str, Any] = {
            f"dropout{number}": rate for number, rate in enumerate(rates[1:], 1)
        }
        self.head = MLP(channels[-1] * math.prod(sides), n_classes, hidden, noise=noise, **in_head)
        initialise(self, init)
        for weight in self.blocks.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.to(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        maps = self.blocks(self.input_dropout(x).to(memory_format=torch.channels_last))
        return self.head(self.dropout(maps.permute(0, 2, 3, 1).flatten(1)))
