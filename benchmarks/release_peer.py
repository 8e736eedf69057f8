"""A peer for throughput.py: the training loop of dropsweep 0.2.0, which must be first on PYTHONPATH."""

import numpy as np
import stock
import torch
from cases import serve
from dropsweep.models.stand_ins import use_stand_ins
from torch import nn

from dropsweep.config.schema import AdamConfig, SGDConfig
from dropsweep.models import CNN, MLP, Dropout
from dropsweep.trainers.builtin.batches import Split, Splits
from dropsweep.trainers.builtin.loop import train
from dropsweep.trainers.device import configure_torch


def load(*arrays):
    train, test = (
        Split(
            torch.from_numpy(x).flatten(1), torch.from_numpy(y), torch.arange(len(y)), x.shape[1:]
        )
        for x, y in (arrays[:2], arrays[2:])
    )
    return Splits(train, test, test)


def trial(splits, case):
    torch.manual_seed(0)
    shape, classes = splits.train.shape, int(splits.train.labels.max()) + 1
    if case.model == "cnn":
        model = CNN(shape, classes, (16, 32), case.hidden, *case.rates[1:])
    elif case.model == "mlp":
        model = MLP(int(np.prod(shape)), classes, case.hidden, *case.rates[1:])
    else:
        model = stock.network(case, shape, classes)
    if case.rates[0] and case.model in ("cnn", "mlp"):  # which had no dropout0
        model = nn.Sequential(Dropout(case.rates[0]), model)
    use_stand_ins(model)
    optimizer = (SGDConfig if case.optimizer == "sgd" else AdamConfig)(case.optimizer, case.lr)
    train(
        model,
        splits,
        optimizer,
        epochs=case.epochs,
        batch_size=case.batch,
        seed=0,
        after_epoch=lambda _: False,
    )


if __name__ == "__main__":
    configure_torch()
    serve(load, trial)
