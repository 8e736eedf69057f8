"""Training one model in two ways, and comparing all that comes of it."""

import copy
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch import nn

from dropsweep.config.schema import AdamConfig, SGDConfig
from dropsweep.trainers.builtin.batches import Split, Splits
from dropsweep.trainers.builtin.loop import train_epochs

SGD = SGDConfig("sgd", 0.1)
ROUGH = 1e-2  # the tolerance for a built-in model, whose larger gradients are summed in 16 bits
# With its usual eps, Adam takes a full step on a gradient that is nothing but rounding error.
OPTIMIZERS = [
    SGD,
    SGDConfig("sgd", 0.05, "cosine", weight_decay=0.3),
    SGDConfig("sgd", 0.02, "constant", weight_decay=0.1, momentum=0.9),
    AdamConfig("adam", 0.01, "cosine", eps=1e-2),
    AdamConfig("adam", 0.01, "linear", weight_decay=0.2, beta1=0.0, beta2=0.9, eps=1e-2),
    AdamConfig("adamw", 0.01, "constant", weight_decay=2.0, eps=1e-2),
]


class Opaque(nn.Sequential):
    """Of no class that dropsweep knows, so what it holds runs under autograd, step by step."""


class Trained(NamedTuple):
    """The last epoch's measures, and how far the weights have moved."""

    running_loss: float
    test_loss: float
    outputs: np.ndarray
    losses: np.ndarray
    changes: list[np.ndarray]  # one for each entry of the state dict
    accuracies: tuple  # while training, and on the test split

    def numbers(self):
        return [self.running_loss, self.test_loss, self.outputs, self.losses, *self.changes]


def make_splits(rows, shape, classes, pixels=False, device="cpu"):
    """No classes means regression. The split is every other stored row."""
    torch.manual_seed(rows)
    features = torch.randn(2 * rows, torch.Size(shape).numel())
    if pixels:
        features = (features * 150 - 50).clamp(0, 255).byte()
    targets = torch.randint(classes, (2 * rows,)) if classes else torch.randn(2 * rows)
    every_other_row = torch.arange(1, 2 * rows, 2, device=device)
    split = Split(features.to(device), targets.to(device), every_other_row, shape)
    return Splits(split, split, split)


def outcome(model, splits, optimizer=SGD, batch_size=16, epochs=1, between=lambda model: None):
    before = copy.deepcopy(model.state_dict())
    torch.manual_seed(1)
    training = train_epochs(model, splits, optimizer, epochs=epochs, batch_size=batch_size, seed=2)
    for epoch in training:
        between(model)
        last = epoch
    after = model.state_dict()
    return Trained(
        running_loss=last.running_loss,
        test_loss=last.test.loss,
        outputs=last.test.outputs,
        losses=last.test.losses,
        changes=[(after[name] - before[name]).cpu().numpy() for name in after],
        accuracies=(last.running_accuracy, last.test.accuracy),
    )


def assert_alike(ours, exact, tolerance=1e-3):
    for mine, theirs in zip(ours.numbers(), exact.numbers(), strict=True):
        allowed = tolerance * np.abs(theirs).max() + 3e-7
        np.testing.assert_allclose(mine, theirs, rtol=0, atol=allowed)
    assert ours.accuracies == pytest.approx(exact.accuracies, abs=0.004)
