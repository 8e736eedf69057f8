"""Users' models that misbehave on cue."""

import os
import shutil
import signal
import time
import weakref
from pathlib import Path

from torch import nn
from torch.nn import functional as F

MOOD_OF_DROPOUT1 = {0.11111: "raise", 0.22222: "die", 0.33333: "nan", 0.44444: "wait"}


class Moody(nn.Sequential):
    """dropout1 picks the behaviour, unless `always` names one for every real trial."""

    def __init__(
        self, in_features, n_classes, dropout1, dropout2, always=None, error="boom", pause=0.0
    ):
        super().__init__(
            nn.Flatten(),
            nn.Linear(in_features, 16),
            nn.ReLU(),
            nn.Dropout(dropout1),
            nn.Linear(16, 16),
            nn.ReLU(),
            nn.Dropout(dropout2),
            nn.Linear(16, n_classes),
        )
        self.mood = always or MOOD_OF_DROPOUT1.get(dropout1)
        self.error = error
        self.pause = pause
        self.steps = 0

    def forward(self, x):
        if not self.training:
            return super().forward(x)
        self.steps += 1
        if self.steps == 1:  # The first step is calm, so that the preflight is spared.
            return super().forward(x)

        time.sleep(self.pause)
        if self.mood == "raise":
            raise RuntimeError(self.error)
        if self.mood == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.mood == "nan":
            return super().forward(x) * float("nan")
        if self.mood == "wait":
            while not Path("go").exists():
                time.sleep(0.02)
        return super().forward(x)


def deaf(in_features, n_classes, dropout1, dropout2):
    return nn.Sequential(nn.Flatten(), nn.Dropout(dropout1), nn.Linear(in_features, n_classes))


def lazy(num_classes, dropout1, dropout2):
    return nn.Sequential(
        nn.Flatten(),
        nn.Dropout(dropout1),
        nn.LazyLinear(8),
        nn.LazyBatchNorm1d(),
        nn.Dropout(dropout2),
        nn.LazyLinear(num_classes),
    )


class AlwaysDropping(nn.Linear):
    def __init__(self, in_features, n_classes, dropout1, dropout2):
        super().__init__(in_features, n_classes)
        self.dropout1 = dropout1
        self.dropout2 = dropout2

    def forward(self, x):
        # F.dropout is not told `training`, so it drops in eval mode too.
        x = F.dropout(x.flatten(1), self.dropout1)
        x = super().forward(x)
        return F.dropout(x, self.dropout2)


def search_momentum(config, trial):
    trial.suggest_float("optimizer.momentum", 0.1, 0.5)


def _forty_examples():
    return [([float(index)], index % 2) for index in range(40)]


def data_that_swallows_a_signal():
    # Nothing holds the set, so its finalizer runs at once. No exception gets out of a finalizer.
    weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)
    return _forty_examples()


def data_that_counts_its_readings():
    with Path("readings").open("a") as file:
        file.write("x")
    return _forty_examples()


def squashed(in_features, n_classes, dropout1):
    return nn.Sequential(
        nn.Flatten(), nn.Dropout(dropout1), nn.Linear(in_features, n_classes), nn.Softmax(dim=1)
    )


def one_logit(in_features, dropout1, squash=False):
    layers = [nn.Dropout(dropout1), nn.Linear(in_features, 1)]
    if squash:
        layers.append(nn.Sigmoid())
    return nn.Sequential(*layers, nn.Flatten(0))


def embedded(n_classes, dropout1):
    return nn.Sequential(
        nn.EmbeddingBag(30, 16, mode="max"), nn.Dropout(dropout1 / 4), nn.Linear(16, n_classes)
    )


class Body(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(784, 10))


def wrapper(body, dropout1):
    return nn.Sequential(body)


def three_rates(
    in_features,
    n_classes,
    attn_dropout=0.1,
    mlp_dropout=0.2,
    p=0.3,
    lr_drop_factor=0.5,
    drop_last=True,
):
    return nn.Sequential(
        nn.Flatten(),
        nn.Dropout(attn_dropout),
        nn.Linear(in_features, 16),
        nn.ReLU(),
        nn.Dropout(mlp_dropout),
        nn.Linear(16, 16),
        nn.Dropout(p),
        nn.Linear(16, n_classes),
    )


def third_rate(in_features, n_classes, dropout1, dropout2, drop_path=0.3):
    return three_rates(
        in_features, n_classes, attn_dropout=dropout1, mlp_dropout=dropout2, p=drop_path
    )


def search_a_condition(config, trial):
    trial.suggest_int("data.train_size", 10, 20)


def search_a_stranger(config, trial):
    trial.suggest_float("optimizer.stranger", 0.1, 0.5)


def search_by_chance(config, trial):
    trial.suggest_float("optimizer.momentum", 0.1, 0.5 + trial.number / 100)


def search_and_fail(config, trial):
    raise KeyError("width")


class ClearsTheCache(Moody):
    def forward(self, x):
        if self.steps == 2:
            shutil.rmtree(os.environ["DROPSWEEP_CACHE"], ignore_errors=True)
        return super().forward(x)
