"""dropsweep's own loop, on prepared data. Torch is imported only where trials run."""

import math
import os
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from dropsweep.config.invocation import run_name
from dropsweep.config.schema import Config
from dropsweep.config.usercode import instantiate
from dropsweep.core.scores import SCORES, automatic_score
from dropsweep.core.trial import TrialResult
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.storage.manifest import DataFacts
from dropsweep.system.imports import importing
from dropsweep.trainers.interface import Checked, Refusal, Request

TARGET_STEPS = 1500
# By command and data config: a stock sweeper starts many jobs in one process, and each would read a Dataset again.
_prepared: dict[tuple[str, str], PreparedData] = {}


def _prepare(config: Config) -> PreparedData:
    from dropsweep.data.sources import prepare

    return prepare(config.data, instantiate)


@cache
def _inputs(data: PreparedData) -> dict[str, Any]:
    return data.inputs()


@cache
def _facts(data: PreparedData, score_name: str) -> DataFacts:
    train, test, holdout = (data.arrays()[1][rows] for rows in data.rows())
    score, is_regression = SCORES.get(score_name) or automatic_score(train, test), not data.classes
    if score.for_regression != is_regression:
        fitting = ", ".join(
            name for name, each in SCORES.items() if each.for_regression == is_regression
        )
        task = "regression" if is_regression else "classification"
        raise DropsweepError(
            f"objective.score={score.name} does not apply to {task}. Choose from: auto, {fitting}."
        )
    constant = [train.mean()] if is_regression else np.bincount(test, minlength=len(data.classes))
    chance = score.measure(np.tile(constant, (len(test), 1)), test)
    if math.isnan(chance):
        raise DropsweepError(
            f"{score.label} is undefined, as all {len(test)} test examples have the same target. "
            "Use more data, or a lower data.holdout."
        )
    return DataFacts(
        {},
        data.fingerprint,
        len(train),
        len(test),
        len(holdout),
        len(data.classes),
        score.name,
        chance,
    )


@dataclass(frozen=True)
class BuiltinTrainer:
    data: PreparedData
    score: str  # as configured, or as a resumed sweep settled it
    owns_loop: ClassVar[bool] = True

    @classmethod
    def of(cls, config: Config, earlier: DataFacts | None) -> Self:
        score = config.objective.score or "auto"
        if (key := (run_name(), repr(config.data))) not in _prepared:
            _prepared[key] = _prepare(config)
        data = _prepared[key]
        _inputs(data)  # now, while the cache is known to hold them
        return cls(data, earlier.score if earlier and earlier.score and score == "auto" else score)

    def facts(self, config: Config) -> DataFacts:
        return _facts(self.data, self.score)

    def settle(self, config: Config) -> Config:
        facts = self.facts(config)
        batch_size = config.data.batch_size or min(
            256, max(16, 2 ** int(math.log2(facts.n_train / 16)))
        )
        epochs = config.epochs or min(
            100, max(10, round(TARGET_STEPS / math.ceil(facts.n_train / batch_size)))
        )
        tolerance = config.objective.tolerance
        if tolerance is None:
            tolerance = min(1.0, max(0.01, math.ceil(2e4 / facts.n_test) / 1e4))
        objective = replace(config.objective, tolerance=tolerance, score=facts.score)
        return replace(
            config,
            epochs=epochs,
            data=replace(config.data, batch_size=batch_size),
            objective=objective,
        )

    def describe(self, config: Config) -> list[str]:
        facts = self.facts(config)
        return [
            f"Data: {config.data.name}, {facts.n_train:,} training, {facts.n_test:,} test and {facts.n_holdout:,} "
            f"holdout examples of {'x'.join(map(str, self.data.shape))}, "
            + (f"{facts.n_classes} classes" if facts.n_classes else "regression"),
            *(f"  {note}" for note in self.data.notes),
            f"Training: {config.epochs} epochs, batch {config.data.batch_size}, {config.optimizer.name} at "
            f"{config.optimizer.lr:g} ({config.optimizer.schedule}); scored by {SCORES[str(facts.score)].label}",
        ]

    def inputs(self) -> dict[str, Any]:
        return _inputs(self.data)

    def check(self, config: Config, searched: list[str], on_device: bool) -> Checked:
        with importing():
            from dropsweep.trainers.builtin.check import check_model

        return check_model(config, self.data, searched, on_device)

    def train(self, config: Config, request: Request) -> TrialResult:
        with importing():
            from dropsweep.trainers.builtin.trial import train_model

        # This machine may not share the controller's cache, and another command may have cleared it.
        data = self.data if os.access(self.data.folder, os.R_OK) else _prepare(config)
        if data.fingerprint != self.data.fingerprint:
            raise Refusal(
                "The data changed while the sweep was running. Restore it, or start a new sweep."
            )
        return train_model(config, data, request)
