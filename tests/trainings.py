"""Training one model in two ways, and comparing all that comes of it."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from dropsweep.config.schema import AdamConfig, SGDConfig
from dropsweep.trainers.builtin.batches import Split, Splits
from dropsweep.trainers.builtin.loop import train_epochs

SGD = SGDConfig("sgd", 0.1)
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


def make_splits(rows, shape, classes, pixels=False, device="cpu"):
    """No classes means regression. The split is every other stored row."""
    torch.manual_seed(rows)
    features = torch.randn(2 * rows, torch.Size(shape).numel())
    if pixels:
        features = (features * 150 - 50).clamp(0, 255).byte()
    targets = torch.randint(classes, (2 * rows,)) if classes else torch.randn(2 * rows)
    split = Split(
        features.to(device), targets.to(device), torch.arange(1, 2 * rows, 2, device=device), shape
    )
    return Splits(split, split, split)


def outcome(model, splits, optimizer=SGD, batch_size=16, epochs=1, between=lambda model: None):
    before = copy.deepcopy(model.state_dict())
    torch.manual_seed(1)
    for epoch in train_epochs(
        model, splits, optimizer, epochs=epochs, batch_size=batch_size, seed=2
    ):
        between(model)
        measures = [epoch.running_loss, epoch.test.loss, epoch.test.outputs, epoch.test.losses]
    changes = [(weights - before[name]).cpu() for name, weights in model.state_dict().items()]
    return [np.asarray(each) for each in (*measures, *changes)], (
        epoch.running_accuracy,
        epoch.test.accuracy,
    )


def assert_alike(ours, exact, tolerance=1e-3):
    for mine, theirs in zip(ours[0], exact[0], strict=True):
        np.testing.assert_allclose(
            mine, theirs, rtol=0, atol=tolerance * np.abs(theirs).max() + 3e-7
        )
    assert ours[1] == pytest.approx(exact[1], abs=0.004)
