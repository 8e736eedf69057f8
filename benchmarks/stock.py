"""What dropsweep is measured against: stock PyTorch, with autograd, nn.Dropout and torch.optim.

As a script it trains the same trial `--trials` times on one thread and prints the seconds of each, imports and
loading aside. The work is dropsweep's: the test split scored every epoch, the training split once at the end.
"""

import argparse
import functools
import itertools
import json
import time

import torch
from torch import nn
from torch.nn import functional as F

from dropsweep.config.data_schema import DataConfig, VisionConfig
from dropsweep.data.sources import prepare

DEFAULTS = {
    "data": "fashion_mnist",
    "model": "mlp",
    "hidden": [256, 256],
    "rates": [0.2, 0.5],
    "optimizer": "sgd",
    "lr": 0.5,
    "batch": 256,
    "epochs": 10,
    "loader": False,
    "seed": 0,
}


@functools.cache
def load(name):
    data = prepare((VisionConfig if name == "fashion_mnist" else DataConfig)(name, holdout=0), None)
    pixels, labels = map(torch.from_numpy, data.arrays())
    return [(pixels[rows].view(-1, 1, 28, 28), labels[rows]) for rows in data.rows()[:2]]


@functools.cache
def load_floats(name):
    return [(pixels / 255, labels) for pixels, labels in load(name)]


def sliced(split, size, shuffle):
    images, labels = split
    if shuffle:
        return lambda: (
            (images.index_select(0, rows), labels[rows]) for rows in torch.randperm(len(labels)).split(size)
        )
    return lambda: zip(images.split(size), labels.split(size), strict=True)


def loaded(split, size, shuffle):
    """The tutorials' recipe: a torchvision data set, ToTensor and a DataLoader with two workers."""
    from torchvision import datasets, transforms

    dataset = datasets.FashionMNIST.__new__(datasets.FashionMNIST)  # its __getitem__, on arrays that we have
    dataset.data, dataset.targets = split[0][:, 0], split[1]
    dataset.transform, dataset.target_transform = transforms.ToTensor(), None
    return lambda: torch.utils.data.DataLoader(dataset, size, shuffle=shuffle, num_workers=2)


def network(model, hidden, rates):
    layers, widths = [nn.Flatten()], [784, *hidden]
    rates = [rates[0], *[rates[1]] * len(hidden)]
    if model == "cnn":
        blocks = [(nn.Conv2d(a, b, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()) for a, b in ((1, 16), (16, 32))]
        layers, widths[0] = [*itertools.chain(*blocks), nn.Flatten(), nn.Dropout(rates.pop(0))], 32 * 7 * 7
    for (inputs, outputs), rate in zip(itertools.pairwise(widths), rates, strict=False):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(rate)]
    return nn.Sequential(*layers, nn.Linear(widths[-1], 10))


def own_mlp(dropout1, dropout2, hidden):
    """The stock network, for dropsweep to run as a user's own model."""
    return network("mlp", hidden, [dropout1, dropout2])


@torch.inference_mode()
def evaluate(net, batches):
    net.eval()
    sums = torch.zeros(3, dtype=torch.float64)
    for images, labels in batches():
        logits = net(images)
        loss = F.cross_entropy(logits, labels, reduction="sum")
        sums += torch.tensor([loss, (logits.argmax(1) == labels).sum(), len(labels)])
    return (sums[:2] / sums[2]).tolist()


def trial(**changes):
    torch.set_num_threads(1)
    case = argparse.Namespace(**DEFAULTS | changes)
    (train, test), cut = (load(case.data), loaded) if case.loader else (load_floats(case.data), sliced)
    scoring = 2048 if case.model != "cnn" and not case.loader else case.batch
    torch.manual_seed(case.seed)
    net = network(case.model, case.hidden, case.rates)
    optimizer = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[case.optimizer](net.parameters(), case.lr)
    start = time.perf_counter()  # after the optimizer, whose first use imports a second's worth of modules
    steps, step = case.epochs * -(-len(train[1]) // case.batch), 0
    for _ in range(case.epochs):
        net.train()
        for images, labels in cut(train, case.batch, True)():
            optimizer.param_groups[0]["lr"] = case.lr * (1 - step / steps)
            optimizer.zero_grad()
            F.cross_entropy(net(images), labels).backward()
            optimizer.step()
            step += 1
        test_loss, test_acc = evaluate(net, cut(test, scoring, False))
    train_loss, _ = evaluate(net, cut(train, scoring, False))
    return {"gap": test_loss - train_loss, "test_acc": test_acc, "seconds": time.perf_counter() - start}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=json.loads, help="changes to the defaults, as JSON")
    parser.add_argument("--trials", type=int, default=1)
    options = parser.parse_args()
    for _ in range(options.trials):
        print(trial(**options.case)["seconds"], flush=True)
