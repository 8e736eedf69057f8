"""Stock PyTorch, with the data in memory, autograd, nn.Dropout and torch.optim.

The work is dropsweep's: the test split is scored every epoch, and the training split once at the
end. As a script, this is a peer for throughput.py.
"""

import functools
import itertools
import math
from typing import NamedTuple

import torch
from cases import Case, serve
from torch import Tensor, nn
from torch.nn import functional as F

OPTIMIZERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}
CNN_CHANNELS = (16, 32)
CNN_FEATURES = 32 * 7 * 7  # What the convolutions leave of an image of 28 by 28 pixels.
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


def _convolutions():
    layers = []
    for inputs, outputs in itertools.pairwise([1, *CNN_CHANNELS]):
        convolution = nn.Conv2d(inputs, outputs, kernel_size=3, padding=1)
        layers += [convolution, nn.MaxPool2d(2), nn.ReLU()]
    return layers


def network(case, shape, classes):
    """dropout1 follows the convolutions, or an MLP's first layer. dropout2 follows all others."""
    layers = []
    if case.dropout0:
        layers.append(nn.Dropout(case.dropout0))

    hidden_rates = [case.dropout2] * len(case.hidden)
    if case.model == "cnn":
        layers += _convolutions()
        layers.append(nn.Dropout(case.dropout1))
        inputs = CNN_FEATURES
    else:
        hidden_rates[0] = case.dropout1
        inputs = math.prod(shape)

    layers.append(nn.Flatten())
    for width, rate in zip(case.hidden, hidden_rates, strict=True):
        layers += [nn.Linear(inputs, width), nn.ReLU(), nn.Dropout(rate)]
        inputs = width
    layers.append(nn.Linear(inputs, classes))

    if case.model == "module":
        return OwnModule(*layers)
    return nn.Sequential(*layers)


def own_model(kind, hidden, dropout0, dropout1, dropout2, input_shape, n_classes):
    """The stock network, for dropsweep to run as a user's own model."""
    case = Case(model=kind, hidden=hidden, dropout0=dropout0, dropout1=dropout1, dropout2=dropout2)
    return network(case, input_shape, n_classes)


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
    net.to(inputs.device)
    optimizer = OPTIMIZERS[case.optimizer](net.parameters(), lr=case.lr)
    (settings,) = optimizer.param_groups
    scoring_batch = case.batch if case.model == "cnn" else SCORING_BATCH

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
    # dropsweep is not imported at the top, because release_peer.py imports this file under 0.2.0.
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
