"""The multilayer perceptron, tuned and spelled out. Both hold the same weights and draw the same masks."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from dropsweep.errors import DropsweepError
from dropsweep.models.dropout import Dropout
from dropsweep.models.layers import HiddenLayer, Linear, initialise


def site_rates(
    count: int, dropout1: float, dropout2: float, later: dict[str, float | None]
) -> list[float]:
    """The rates from `dropout1` to `dropout{count}`. One that `later` lacks, or gives as None, follows `dropout2`."""
    names = [f"dropout{number}" for number in range(3, count + 1)]
    for name, rate in later.items():
        if not name.removeprefix("dropout").isdecimal():
            raise DropsweepError(f"The model has no setting model.{name}.")
        if rate is not None and name not in names:
            raise DropsweepError(
                f"model.{name} has no layer to follow: this network's last rate is dropout{count}. "
                "Remove it, or add a layer to model.hidden."
            )
    given = [later.get(name) for name in names]
    return [dropout1, dropout2, *(dropout2 if rate is None else rate for rate in given)][:count]


class MLP(nn.Module):
    """`dropout0` acts on the inputs, `dropout1` after the first hidden layer, `dropout2` after the second, etc."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        hidden: Sequence[int] = (256, 256),
        dropout1: float = 0.2,
        dropout2: float = 0.5,
        noise: str = "bernoulli",
        init: str = "default",
        *,
        dropout0: float = 0.0,
        **later_rates: float | None,
    ) -> None:
        super().__init__()
        widths = [in_features, *hidden]
        rates = site_rates(len(hidden), dropout1, dropout2, later_rates)
        self.input_dropout = Dropout(dropout0, noise)
        self.hidden = nn.ModuleList(
            HiddenLayer(inputs, outputs, rate, noise)
            for (inputs, outputs), rate in zip(pairwise(widths), rates, strict=True)
        )
        self.output = Linear(widths[-1], n_classes)
        initialise(self, init)

    def forward(self, x: Tensor) -> Tensor:
        x = self.input_dropout(x.flatten(1))
        for layer in self.hidden:
            x = layer(x)
        return self.output(x)


class ScratchMLP(MLP):
    """The version to teach from: every step of the forward pass is written out."""

    def forward(self, x: Tensor) -> Tensor:
        x = self.input_dropout(x.flatten(1))
        for layer in self.hidden.children():
            assert isinstance(layer, HiddenLayer)
            x = torch.relu(x @ layer.weight.T + layer.bias)
            x = layer.dropout(x)  # dropout_layer(x, p) in training, and nothing in eval mode
        return x @ self.output.weight.T + self.output.bias
