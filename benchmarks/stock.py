"""Stock PyTorch, with the data in memory, autograd, nn.Dropout and torch.optim. As a script, a peer for throughput.py.

The work is dropsweep's: the test split scored every epoch, the training split once at the end.
"""

import functools
import itertools
import math

import torch
from cases import Case, serve
from torch import nn
from torch.nn import functional as F


def network(case, shape, classes):
    layers, widths = (
        [nn.Dropout(case.rates[0])] if case.rates[0] else [],
        [math.prod(shape), *case.hidden],
    )
    rates = [case.rates[1], *[case.rates[2]] * len(case.hidden)]
    if case.model == "cnn":
        blocks = [
            (nn.Conv2d(a, b, 3, padding=1), nn.MaxPool2d(2), nn.ReLU())
            for a, b in ((1, 16), (16, 32))
        ]
        layers += [*itertools.chain(*blocks), nn.Dropout(rates.pop(0))]
        widths[0] = 32 * 7 * 7
    layers.append(nn.Flatten())
    for (inputs, outputs), rate in zip(itertools.pairwise(widths), rates, strict=False):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(rate)]
    return (OwnModule if case.model == "module" else nn.Sequential)(
        *layers, nn.Linear(widths[-1], classes)
    )


class OwnModule(nn.Sequential):
    """A subclass may have any forward pass, so dropsweep runs it under autograd."""


def own_model(kind, hidden, dropout0, dropout1, dropout2, input_shape, n_classes):
    """The stock network, for dropsweep to run as a user's own model."""
    return network(
        Case(model=kind, hidden=hidden, rates=(dropout0, dropout1, dropout2)),
        input_shape,
        n_classes,
    )


def load(*arrays):
    tensors = [torch.from_numpy(array) for array in arrays]
    return [(x / 255 if x.dtype == torch.uint8 else x, y) for x, y in (tensors[:2], tensors[2:])]


@torch.inference_mode()
def evaluate(net, split, size):
    net.eval()
    logits = torch.cat([net(batch) for batch in split[0].split(size)])
    return F.cross_entropy(logits, split[1]).item(), (
        logits.argmax(1) == split[1]
    ).float().mean().item()


def run(data, case, seed=0):
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    (inputs, labels), test = data
    net, scoring = (
        network(case, inputs.shape[1:], int(labels.max()) + 1),
        case.batch if case.model == "cnn" else 2048,
    )
    net.to(inputs.device)
    optimizer = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[case.optimizer](
        net.parameters(), case.lr
    )
    steps, step = case.epochs * math.ceil(len(labels) / case.batch), 0
    for _ in range(case.epochs):
        net.train()
        for rows in torch.randperm(len(labels), device=inputs.device).split(case.batch):
            optimizer.param_groups[0]["lr"] = case.lr * (1 - step / steps)
            optimizer.zero_grad()
            F.cross_entropy(net(inputs.index_select(0, rows)), labels[rows]).backward()
            optimizer.step()
            step += 1
        test_loss, test_acc = evaluate(net, test, scoring)
    return {"gap": test_loss - evaluate(net, data[0], scoring)[0], "test_acc": test_acc}


def split_arrays(config):
    """What `load` takes, from dropsweep's own reading of the data."""
    from dropsweep.data.sources import prepare

    data = prepare(config, None)
    features, labels = data.arrays()
    return [
        array
        for rows in data.rows()[:2]
        for array in (features[rows].reshape(-1, *data.shape), labels[rows])
    ]


@functools.cache
def _fashion_mnist():
    from dropsweep.config.data_schema import (
        VisionConfig,  # not at the top, as 0.2.0 imports this file too
    )

    return load(*split_arrays(VisionConfig("fashion_mnist", holdout=0)))


def trial(rates, seed):
    """The default trial at other values of dropout1 and dropout2."""
    return run(_fashion_mnist(), Case(rates=(0.0, *rates)), seed)


if __name__ == "__main__":
    serve(load, run)
