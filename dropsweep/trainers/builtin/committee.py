"""The models of one trial: one for each fold, or the only one.

They train side by side, so an epoch has one test loss, over every example that some fold holds out.
A trial then has one curve to be pruned by, one best epoch and one temperature.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from dropsweep.config.schema import Config
from dropsweep.data.prepared import PreparedData
from dropsweep.trainers.builtin.batches import Splits, load_folds
from dropsweep.trainers.builtin.building import build_model, model_and_data
from dropsweep.trainers.builtin.loop import Epoch, Evaluation, evaluate, train_epochs


@dataclass(frozen=True)
class Member:
    model: nn.Module
    splits: Splits
    seed: int


@dataclass(frozen=True)
class Committee:
    members: list[Member]
    data: PreparedData  # in the form that the models take

    @classmethod
    def of(cls, config: Config, data: PreparedData, device: torch.device) -> Self:
        first, data = model_and_data(config.model, data, config.seed)
        first_splits, *other_splits = load_folds(data, device, config.seed)
        members = [Member(first.to(device), first_splits, config.seed)]
        other_seeds = np.random.SeedSequence(config.seed).generate_state(len(other_splits))
        for splits, seed in zip(other_splits, other_seeds.tolist(), strict=True):
            model = build_model(config.model, data.shape, data.n_outputs, seed)
            members.append(Member(model.to(device), splits, seed))
        return cls(members, data)

    @cached_property
    def module(self) -> nn.Module:
        """All the weights, in the form in which weights.pt holds them."""
        models = [member.model for member in self.members]
        return models[0] if len(models) == 1 else nn.ModuleList(models)

    def inputs(self) -> dict[str, Any]:
        """What it takes to feed new examples to the weights."""
        inputs = self.data.inputs()
        if not self.data.n_folds:
            return inputs
        return inputs | {"shapings": [member.splits.shaping for member in self.members]}

    def train_epochs(self, config: Config) -> Iterator[Epoch]:
        assert config.epochs and config.data.batch_size
        trainings = []
        for member in self.members:
            training = train_epochs(
                member.model,
                member.splits,
                config.optimizer,
                epochs=config.epochs,
                batch_size=config.data.batch_size,
                seed=member.seed,
            )
            trainings.append(training)
        for epochs in zip(*trainings, strict=True):
            yield self._as_one_epoch(epochs)

    def on_training_rows(self) -> Evaluation:
        """Each model on its own."""
        evaluations = [evaluate(member.model, member.splits.train) for member in self.members]
        return _pooled(evaluations, order=slice(None))

    def training_targets(self) -> np.ndarray:
        return np.concatenate([member.splits.train.targets() for member in self.members])

    @property
    def has_holdout(self) -> bool:
        return len(self.members[0].splits.holdout) > 0

    def on_holdout(self) -> Evaluation:
        (member,) = self.members
        return evaluate(member.model, member.splits.holdout)

    def judged_rows(self) -> np.ndarray:
        """Those of the holdout or, if there is none, those that the test loss is of."""
        if self.has_holdout:
            return self.members[0].splits.holdout.rows.cpu().numpy()
        return np.sort(self._test_rows)

    @cached_property
    def _test_rows(self) -> np.ndarray:
        return torch.cat([member.splits.test.rows for member in self.members]).cpu().numpy()

    @cached_property
    def _order_of_the_data(self) -> np.ndarray:
        """Every trial lists its examples so, whichever folds its seed has drawn."""
        return np.argsort(self._test_rows)

    def _as_one_epoch(self, epochs: Sequence[Epoch]) -> Epoch:
        sizes = [len(member.splits.train) for member in self.members]
        return Epoch(
            number=epochs[0].number,
            running_loss=_mean([epoch.running_loss for epoch in epochs], sizes),
            running_accuracy=_mean([epoch.running_accuracy for epoch in epochs], sizes),
            test=_pooled([epoch.test for epoch in epochs], self._order_of_the_data),
            is_finite=all(epoch.is_finite for epoch in epochs),
        )


def weights_by_model(weights: dict[str, Any], n_models: int) -> list[dict[str, Any]]:
    """From the state dict of a committee's `module`."""
    if n_models == 1:
        return [weights]
    by_model: list[dict[str, Any]] = [{} for _ in range(n_models)]
    for key, value in weights.items():
        number, _, name = key.partition(".")
        by_model[int(number)][name] = value
    return by_model


def _pooled(evaluations: Sequence[Evaluation], order: np.ndarray | slice) -> Evaluation:
    """As if one model had been scored on all their examples, which are put in that order."""
    if len(evaluations) == 1:
        return evaluations[0]
    sizes = [len(each.targets) for each in evaluations]
    return Evaluation(
        loss=_mean([each.loss for each in evaluations], sizes),
        accuracy=_mean([each.accuracy for each in evaluations], sizes),
        outputs=np.concatenate([each.outputs for each in evaluations])[order],
        targets=np.concatenate([each.targets for each in evaluations])[order],
    )


def _mean(values: list[Any], sizes: list[int]) -> Any:
    """None for the accuracy of a regression."""
    first, *others = values
    if first is None or not others:
        return first
    return fmean(values, weights=sizes)
