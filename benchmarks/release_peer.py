"""A peer for throughput.py: the training loop of dropsweep 0.2.0.

A checkout of that release must be first on PYTHONPATH. The imports below name its modules, so
they must stay as they are when today's modules move.
"""

import math

import stock
import torch
from cases import serve
from dropsweep.models.stand_ins import use_stand_ins
from dropsweep.training.batches import Split, Splits
from dropsweep.training.device import configure_torch
from dropsweep.training.loop import train
from torch import nn

from dropsweep.config.schema import AdamConfig, SGDConfig
from dropsweep.models import CNN, MLP, Dropout

OPTIMIZER_CONFIGS = {"sgd": SGDConfig, "adam": AdamConfig}


def as_split(features, labels):
    return Split(
        features=torch.from_numpy(features).flatten(1),
        labels=torch.from_numpy(labels),
        rows=torch.arange(len(labels)),
        shape=features.shape[1:],
    )


def load(train_features, train_labels, test_features, test_labels):
    train_split = as_split(train_features, train_labels)
    test_split = as_split(test_features, test_labels)
    return Splits(train=train_split, test=test_split, holdout=test_split)


def network(case, shape, classes):
    if case.has_own_model:
        return stock.network(case, shape, classes)

    settings = {"hidden": case.hidden, "dropout1": case.dropout1, "dropout2": case.dropout2}
    if case.model == "cnn":
        model = CNN(shape, classes, channels=stock.CNN_CHANNELS, **settings)
    else:
        model = MLP(math.prod(shape), classes, **settings)
    if case.dropout0:
        # The models of 0.2.0 have no dropout0 of their own.
        return nn.Sequential(Dropout(case.dropout0), model)
    return model


def trial(splits, case):
    torch.manual_seed(0)
    classes = int(splits.train.labels.max()) + 1
    model = network(case, splits.train.shape, classes)
    use_stand_ins(model)
    optimizer = OPTIMIZER_CONFIGS[case.optimizer](name=case.optimizer, lr=case.lr)
    train(
        model,
        splits,
        optimizer,
        epochs=case.epochs,
        batch_size=case.batch,
        seed=0,
        after_epoch=lambda _: False,  # Never stop early.
    )


if __name__ == "__main__":
    configure_torch()
    serve(load, trial)
