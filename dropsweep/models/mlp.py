"""The multilayer perceptron, tuned and spelled out.

Both hold the same weights and draw the same masks.
"""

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
    """The rates from `dropout1` to `dropout{count}`.

    One that `later` lacks, or gives as None, follows `dropout2`.
    """
    later_names = [f"dropout{number}" for number in range(3, count + 1)]
    for name, rate in later.items():
        if not name.removeprefix("dropout").isdecimal():
            raise DropsweepError(f"The model has no setting model.{name}.")
        if rate is not None and name not in later_names:
            raise DropsweepError(
                f"model.{name} has no layer to follow: this network's last rate is "
                f"dropout{count}. Remove it, or add a layer to model.hidden."
            )
    rates = [dropout1, dropout2]
    for name in later_names:
        rate = later.get(name)
        if rate is None:
            rate = dropout2
        rates.append(rate)
    return rates[:count]


class MLP(nn.Module):
    """A multilayer perceptron with ReLU, and a hidden layer for each width in `hidden`.

    `dropout0` acts on the inputs, `dropout1` after the first hidden layer, `dropout2` after the
    second, and so on. A rate from `dropout3` on follows `dropout2` unless it is given.

    `noise` is "bernoulli" or "gaussian", as for `Dropout`. `init` is "default" for PyTorch's
    starting weights, or "normal" for a standard deviation of 0.01 and biases of 0.

    Example:
        >>> model = MLP(784, 10, hidden=[256, 128, 64], dropout1=0.1, dropout2=0.4)
        >>> [layer.dropout.p for layer in model.hidden]
        [0.1, 0.4, 0.4]
        >>> model(torch.rand(5, 1, 28, 28)).shape
        torch.Size([5, 10])
    """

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
        self.hidden = nn.ModuleList()
        for (inputs, outputs), rate in zip(pairwise(widths), rates, strict=True):
            self.hidden.append(HiddenLayer(inputs, outputs, rate, noise))
        self.output = Linear(widths[-1], n_classes)
        initialise(self, init)

    def forward(self, x: Tensor) -> Tensor:
        x = self.input_dropout(x.flatten(1))
        for layer in self.hidden:
            x = layer(x)
        return self.output(x)


class ScratchMLP(MLP):
    """The version to teach from: every step of the forward pass is written out.

    It takes the same arguments as `MLP`, and either can load the other's weights.

    Example:
        >>> model = ScratchMLP(784, 10)
        >>> model.load_state_dict(MLP(784, 10).state_dict())
        <All keys matched successfully>
    """

    def forward(self, x: Tensor) -> Tensor:
        x = self.input_dropout(x.flatten(1))
        for layer in self.hidden.children():
            assert isinstance(layer, HiddenLayer)
            x = torch.relu(x @ layer.weight.T + layer.bias)
            x = layer.dropout(x)  # dropout_layer(x, p) in training, and nothing in eval mode
        return x @ self.output.weight.T + self.output.bias
