"""Stock PyTorch, with the data in memory, autograd, nn.Dropout and torch.optim.

The work is dropsweep's: the test split is scored every epoch, and the training split once at the
end. As a script, this is a peer for throughput.py.
"""

import functools
import math
from typing import NamedTuple

import torch
from cases import Case, serve
from torch import Tensor, nn
from torch.nn import functional as F

OPTIMIZERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}
SCORING_BATCH = 2048


class StockSplit(NamedTuple):
    inputs: Tensor
    labels: Tensor

    def cuda(self):
        return StockSplit(self.inputs.cuda(), self.labels.cuda())


class StockData(NamedTuple):
    train: StockSplit
    test: StockSplit

    def cuda(self):
        return StockData(self.train.cuda(), self.test.cuda())


class LossAndAccuracy(NamedTuple):
    loss: float
    accuracy: float


class OwnModule(nn.Sequential):
    """A subclass may have any forward pass, so dropsweep runs it under autograd."""


class ResidualMLP(nn.Module):
    """Blocks with layer normalisation, one for each entry of `hidden`, which are all equal."""

    def __init__(self, case, shape, classes):
        super().__init__()
        width = case.hidden[0]
        self.first = nn.Linear(math.prod(shape), width)
        self.blocks = nn.ModuleList()
        for _ in case.hidden:
            block = nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, width),
                nn.ReLU(),
                nn.Dropout(case.dropout1),
                nn.Linear(width, width),
                nn.Dropout(case.dropout2),
            )
            self.blocks.append(block)
        self.norm = nn.LayerNorm(width)
        self.last = nn.Linear(width, classes)

    def forward(self, x):
        x = self.first(x.flatten(1))
        for block in self.blocks:
            x = x + block(x)
        return self.last(self.norm(x))


def network(case, shape, classes):
    """dropout1 follows the convolutions, or an MLP's first layer. dropout2 follows all others."""
    if case.model == "residual":
        return ResidualMLP(case, shape, classes)

    layers = []
    if case.dropout0:
        layers.append(nn.Dropout(case.dropout0))
    for outputs in case.channels:
        inputs, height, width = shape
        convolution = nn.Conv2d(inputs, outputs, kernel_size=3, padding=1)
        layers += [convolution, nn.MaxPool2d(2), nn.ReLU()]
        shape = (outputs, height // 2, width // 2)
    layers.append(nn.Flatten())

    hidden_rates = [case.dropout2] * len(case.hidden)
    if case.channels:
        layers.append(nn.Dropout(case.dropout1))
    else:
        hidden_rates[0] = case.dropout1
    inputs = math.prod(shape)
    for width, rate in zip(case.hidden, hidden_rates, strict=True):
        layers += [nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(rate)]
        inputs = width
    layers.append(nn.Linear(inputs, classes))

    if case.model in ("module", "convolutional"):
        return OwnModule(*layers)
    return nn.Sequential(*layers)


def own_model(kind, hidden, dropout0, dropout1, dropout2, input_shape, n_classes, channels=()):
    """The stock network, for dropsweep to run as a user's own model."""
    rates = {"dropout0": dropout0, "dropout1": dropout1, "dropout2": dropout2}
    case = Case(model=kind, channels=channels, hidden=hidden, **rates)
    return network(case, input_shape, n_classes)


class Autocast(nn.Sequential):
    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(x).float()


def in_form(net, form):
    """See `Case.form`."""
    if form != "plain":
        net.to(memory_format=torch.channels_last)
    if form == "bfloat16":
        return Autocast(net)
    if form == "compiled":
        return torch.compile(net)
    return net


def _as_split(features, labels):
    inputs = torch.from_numpy(features)
    if inputs.dtype == torch.uint8:
        inputs = inputs / 255
    return StockSplit(inputs, torch.from_numpy(labels))


def load(train_features, train_labels, test_features, test_labels):
    return StockData(
        train=_as_split(train_features, train_labels),
        test=_as_split(test_features, test_labels),
    )


@torch.inference_mode()
def evaluate(net, split, batch_size):
    net.eval()
    logits = torch.cat([net(batch) for batch in split.inputs.split(batch_size)])
    loss = F.cross_entropy(logits, split.labels)
    hits = logits.argmax(dim=1) == split.labels
    return LossAndAccuracy(loss.item(), hits.float().mean().item())


def run(data, case, seed=0):
    """Train one trial, with a learning rate that falls in a straight line to zero."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    inputs, labels = data.train
    net = network(case, shape=inputs.shape[1:], classes=int(labels.max()) + 1)
    net = in_form(net.to(inputs.device), case.form)
    fused = None if case.form == "plain" else True  # None leaves the choice to torch
    optimizer = OPTIMIZERS[case.optimizer](net.parameters(), lr=case.lr, fused=fused)
    (settings,) = optimizer.param_groups
    scoring_batch = case.batch if case.channels else SCORING_BATCH

    steps = case.epochs * math.ceil(len(labels) / case.batch)
    step = 0
    for _ in range(case.epochs):
        net.train()
        order = torch.randperm(len(labels), device=inputs.device)
        for rows in order.split(case.batch):
            settings["lr"] = case.lr * (1 - step / steps)
            optimizer.zero_grad()
            logits = net(inputs.index_select(0, rows))
            F.cross_entropy(logits, labels[rows]).backward()
            optimizer.step()
            step += 1
        on_test = evaluate(net, data.test, scoring_batch)
    on_train = evaluate(net, data.train, scoring_batch)
    return {"gap": on_test.loss - on_train.loss, "test_acc": on_test.accuracy}


def split_arrays(config):
    """What `load` takes, from dropsweep's own reading of the data."""
    # dropsweep is not imported at the top, so that a stock process does not pay for it.
    from dropsweep.data.sources import prepare

    data = prepare(config, None)
    features, labels = data.arrays()
    train_rows, test_rows, _holdout_rows = data.rows()
    arrays = []
    for rows in (train_rows, test_rows):
        arrays.append(features[rows].reshape(-1, *data.shape))
        arrays.append(labels[rows])
    return arrays


@functools.cache
def _fashion_mnist():
    from dropsweep.config.data_schema import VisionConfig  # See split_arrays.

    arrays = split_arrays(VisionConfig("fashion_mnist", holdout=0))
    return load(*arrays)


def trial(dropout1, dropout2, seed):
    """The default trial, at other rates."""
    return run(_fashion_mnist(), Case(dropout1=dropout1, dropout2=dropout2), seed)


if __name__ == "__main__":
    serve(load, run)
