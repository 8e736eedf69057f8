"""The multilayer perceptron, tuned and spelled out. Both hold the same weights and draw the same masks."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from dropsweep.models.dropout import NOISES
from dropsweep.models.layers import HiddenLayer, Linear, initialise


class MLP(nn.Module):
    """`dropout1` follows the first hidden layer and `dropout2` each later one."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        hidden: Sequence[int] = (256, 256),
        dropout1: float = 0.2,
        dropout2: float = 0.5,
        noise: str = "bernoulli",
        init: str = "default",
    ) -> None:
        super().__init__()
        widths = [in_features, *hidden]
        self.hidden = nn.ModuleList(
            HiddenLayer(inputs, outputs, dropout2 if depth else dropout1, noise)
            for depth, (inputs, outputs) in enumerate(pairwise(widths))
        )
        self.output = Linear(widths[-1], n_classes)
        initialise(self, init)

    def forward(self, x: Tensor) -> Tensor:
        x = x.flatten(1)
        for layer in self.hidden:
            x = layer(x)
        return self.output(x)


class ScratchMLP(MLP):
    """The version to teach from: every step of the forward pass is written out."""

    def forward(self, x: Tensor) -> Tensor:
        x = x.flatten(1)
        for layer in self.hidden.children():
            assert isinstance(layer, HiddenLayer)
            x = torch.relu(x @ layer.weight.T + layer.bias)
            if self.training:
                x = NOISES[layer.dropout.noise](x, layer.dropout.p)  # dropout_layer, by default
        return x @ self.output.weight.T + self.output.bias
