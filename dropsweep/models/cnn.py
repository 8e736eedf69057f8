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


def block_of_layers(inputs: int, outputs: int, device: str | None = None) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel_size=3, padding=1, device=device)
    # Pooling before ReLU gives the same values as after it, and leaves ReLU a quarter of the work.
    return [convolution, nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()]


class CNN(nn.Module):
    """Blocks of convolution, pooling and ReLU, followed by a multilayer perceptron.

    `input_shape` is an image's colours, height and width. There is a block for each entry of
    `channels`, and a hidden layer for each entry of `hidden`.

    `dropout0` acts on the image and `dropout1` after the last block. `dropout2`, `dropout3` and so
    on follow the hidden layers. Those later rates, `noise` and `init` are as for `MLP`.

    Example:
        >>> model = CNN((1, 28, 28), 10, channels=[16, 32], dropout1=0.1, dropout2=0.4)
        >>> model(torch.rand(5, 1, 28, 28)).shape
        torch.Size([5, 10])
    """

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
                "model=cnn needs images, but an example of this data has shape "
                f"{list(input_shape)}. Use model=mlp."
            )
        colours, height, width = input_shape
        self.input_dropout = Dropout(dropout0, noise)
        self.blocks = nn.Sequential()
        for inputs, outputs in pairwise([colours, *channels]):
            self.blocks.extend(block_of_layers(inputs, outputs))
            height = math.ceil(height / 2)
            width = math.ceil(width / 2)
        self.dropout = Dropout(dropout1, noise)

        # The head counts its own sites from 1, so our `dropout2` is its `dropout1`.
        _, *rates_in_head = site_rates(1 + len(hidden), dropout1, dropout2, later_rates)
        head_sites: dict[str, Any] = {
            f"dropout{number}": rate for number, rate in enumerate(rates_in_head, start=1)
        }
        n_features = channels[-1] * height * width
        self.head = MLP(n_features, n_classes, hidden, noise=noise, **head_sites)

        initialise(self, init)
        for layer in self.blocks:
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        images = self.input_dropout(x).to(memory_format=torch.channels_last)
        maps = self.blocks(images)
        # The channels are last in memory, so flattening in that order copies nothing.
        features = maps.permute(0, 2, 3, 1).flatten(1)
        return self.head(self.dropout(features))
