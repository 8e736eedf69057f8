"""dropsweep's own loop, on prepared data. Torch is imported only where trials run."""

import math
import os
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from dropsweep.config.data_schema import DataConfig, OwnDataConfig
from dropsweep.config.invocation import run_name
from dropsweep.config.schema import BUILT_IN_MODELS, AdamConfig, Config, OptimizerConfig
from dropsweep.config.usercode import instantiate
from dropsweep.core.rivals import Rivals
from dropsweep.core.scores import SCORES, Score, automatic_score
from dropsweep.core.trial import TrialResult
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.storage.manifest import DataFacts
from dropsweep.system.imports import importing
from dropsweep.trainers.builtin.defaults import (
    BRISK,
    USUAL,
    Regimen,
    default_batch_size,
    default_epochs,
    default_tolerance,
)
from dropsweep.trainers.interface import Checked, Refusal, Request

# The data, by command and data config. A stock sweeper starts many jobs in one process, and each
# would otherwise read a Dataset again.
_prepared: dict[tuple[str, str], PreparedData] = {}


@dataclass(frozen=True)
class BuiltinTrainer:
    """The `Trainer` for an nn.Module. Its methods are described there."""

    data: PreparedData
    score: str  # as configured, or as a resumed sweep settled it
    owns_loop: ClassVar[bool] = True

    @classmethod
    def of(cls, config: Config, earlier: DataFacts | None) -> Self:
        """`earlier` is what a resumed sweep settled for the same condition."""
        key = (run_name(), repr(_data_config(config)))
        if key not in _prepared:
            _prepared[key] = _prepare(config)
        data = _prepared[key]
        _inputs(data)  # read them now, while the cache on disk is known to hold them
        score = config.objective.score or "auto"
        if score == "auto" and earlier and earlier.score:
            score = earlier.score
        return cls(data, score)

    def facts(self, config: Config) -> DataFacts:
        return _facts(self.data, self.score)

    def settle(self, config: Config) -> Config:
        facts = self.facts(config)
        batch_size = config.data.batch_size or default_batch_size(facts.n_train)
        regimen = self._regimen(config)
        epochs = config.epochs or default_epochs(facts.n_train, batch_size, regimen.steps)
        tolerance = config.objective.tolerance
        if tolerance is None:
            tolerance = default_tolerance(facts.n_test)
        data = replace(config.data, batch_size=batch_size)
        if isinstance(data, OwnDataConfig):
            data = replace(data, folds=self.data.n_folds, bins=self.data.n_bins)
        optimizer = _settled_optimizer(config.optimizer, regimen)
        objective = replace(config.objective, tolerance=tolerance, score=facts.score)
        return replace(config, epochs=epochs, data=data, optimizer=optimizer, objective=objective)

    def _regimen(self, config: Config) -> Regimen:
        is_small_table = self.data.is_table and bool(self.data.n_folds or self.data.n_bins)
        return BRISK if is_small_table and config.target in BUILT_IN_MODELS else USUAL

    def describe(self, config: Config) -> list[str]:
        facts = self.facts(config)
        shape = "x".join(map(str, self.data.shape))
        task = f"{facts.n_classes} classes" if facts.n_classes else "regression"
        lines = [f"Data: {config.data.name}, {facts.sizes} of {shape}, {task}"]
        lines += [f"  {note}" for note in self.data.notes]

        length = f"{config.epochs} epochs, batch {config.data.batch_size}"
        optimizer = config.optimizer
        updates = f"{optimizer.name} at {optimizer.lr:g} ({optimizer.schedule})"
        score = SCORES[str(facts.score)]
        lines.append(f"Training: {length}, {updates}; scored by {score.label}")
        return lines

    def inputs(self) -> dict[str, Any]:
        return _inputs(self.data)

    def check(self, config: Config, searched: list[str], on_device: bool) -> Checked:
        with importing():
            from dropsweep.trainers.builtin.check import check_model

        return check_model(config, self.data, searched, on_device)

    def train(self, config: Config, request: Request) -> TrialResult:
        with importing():
            from dropsweep.trainers.builtin.trial import train_model
            from dropsweep.trainers.device import settle_auto_device

        if config.device == "auto":
            device = settle_auto_device(request.opened_on, request.slot)
            config = replace(config, device=device)
        return train_model(config, self._readable_data(config), request)

    @property
    def has_rivals(self) -> bool:
        return self.data.is_table

    def rivals(self, config: Config, seed: int) -> Rivals:
        """`config` is settled, and `seed` shuffles the folds."""
        with importing():
            from dropsweep.trainers.builtin.rivals import score_rivals

        assert config.objective.score
        return score_rivals(self._readable_data(config), SCORES[config.objective.score], seed)

    def _readable_data(self, config: Config) -> PreparedData:
        if os.access(self.data.folder, os.R_OK):
            return self.data
        # This machine does not share the controller's cache, or another command has cleared it.
        data = _prepare(config)
        if data.fingerprint != self.data.fingerprint:
            raise Refusal(
                "The data changed while the sweep was running. Restore it, or start a new sweep."
            )
        return data


def _settled_optimizer(optimizer: OptimizerConfig, regimen: Regimen) -> OptimizerConfig:
    if not isinstance(optimizer, AdamConfig):
        if optimizer.lr is None:
            raise DropsweepError("optimizer.lr must be greater than 0; only Adam's may be null.")
        return optimizer
    lr = optimizer.lr or regimen.lr
    beta2 = regimen.beta2 if optimizer.beta2 is None else optimizer.beta2
    return replace(optimizer, lr=lr, beta2=beta2)


def _data_config(config: Config) -> DataConfig:
    """A user's model may count on an input for each column, so it gets bins only on request."""
    data = config.data
    is_own_model = config.target not in BUILT_IN_MODELS
    if is_own_model and isinstance(data, OwnDataConfig) and data.bins == "auto":
        return replace(data, bins=0)
    return data


def _prepare(config: Config) -> PreparedData:
    from dropsweep.data.sources import prepare

    return prepare(_data_config(config), instantiate)


@cache
def _inputs(data: PreparedData) -> dict[str, Any]:
    return data.inputs()


@cache
def _facts(data: PreparedData, score_name: str) -> DataFacts:
    labels = data.arrays().labels
    train, test, holdout = (labels[rows] for rows in data.rows())
    n_classes = len(data.classes)
    score = SCORES.get(score_name) or automatic_score(train, test)
    _require_score_for_task(score, is_regression=n_classes == 0)
    return DataFacts(
        fingerprint=data.fingerprint,
        n_train=data.n_train,
        n_test=len(test),
        n_holdout=len(holdout),
        n_folds=data.n_folds,
        n_classes=n_classes,
        score=score.name,
        chance_score=_chance_score(score, train, test, n_classes),
    )


def _require_score_for_task(score: Score, is_regression: bool) -> None:
    if score.for_regression == is_regression:
        return
    fitting = [name for name, each in SCORES.items() if each.for_regression == is_regression]
    task = "regression" if is_regression else "classification"
    raise DropsweepError(
        f"objective.score={score.name} does not apply to {task}. "
        f"Choose from: auto, {', '.join(fitting)}."
    )


def _chance_score(score: Score, train: np.ndarray, test: np.ndarray, n_classes: int) -> float:
    """The test score of a model that gives every example the same answer.

    `train` and `test` are the targets. The answer is the commonest class, or the mean target.
    """
    answer = np.bincount(test, minlength=n_classes) if n_classes else [train.mean()]
    outputs = np.tile(answer, (len(test), 1))
    chance = score.measure(outputs, test)
    if math.isnan(chance):
        raise DropsweepError(
            f"{score.label} is undefined, as all {len(test)} test examples have the same target. "
            "Use more data, or a lower data.holdout."
        )
    return chance
