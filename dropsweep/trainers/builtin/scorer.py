"""Turning a trained model into all that a request asks for: its numbers, examples and weights."""

import io
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from dropsweep.core.measures import Metrics
from dropsweep.core.scores import ACCURACY, Score
from dropsweep.core.trial import Examples, Finish, State, TrialResult, Weights
from dropsweep.storage.model_to_use import TEMPERATURE
from dropsweep.trainers.builtin.committee import Committee
from dropsweep.trainers.builtin.finishing import (
    fit_temperature,
    losses_of_guessing,
    with_temperature,
)
from dropsweep.trainers.builtin.loop import Epoch, Evaluation
from dropsweep.trainers.builtin.model_code import with_model_code
from dropsweep.trainers.interface import Request


def diverged(epoch: Epoch) -> TrialResult:
    cause = f"the loss or a weight was not finite in epoch {epoch.number}"
    return TrialResult(State.DIVERGED, error=cause)


@dataclass(frozen=True)
class Scorer:
    """A method that is given an epoch needs the models to hold that epoch's weights."""

    committee: Committee
    score: Score
    groups: np.ndarray | None
    inputs: dict[str, Any] | None
    code: str | None  # the digest of a user's model
    request: Request

    @property
    def needs_finished_weights(self) -> bool:
        """Most trials are finished from their test outputs alone."""
        return self.request.scores_holdout or self.request.keeps_finished_weights

    def metrics_of(self, epoch: Epoch) -> Metrics:
        return Metrics(
            running_train_loss=epoch.running_loss,
            running_train_acc=_or_nan(epoch.running_accuracy),
            test_loss=epoch.test.loss,
            test_acc=_or_nan(epoch.test.accuracy),
            test_score=self._score_of(epoch.test),
        )

    def result(self, epoch: Epoch) -> TrialResult:
        """Of the model as it is."""
        train = self.committee.on_training_rows()
        if not math.isfinite(train.loss):
            return diverged(epoch)
        metrics = replace(
            self.metrics_of(epoch),
            gap=epoch.test.loss - train.loss,
            train_loss=train.loss,
            train_acc=_or_nan(train.accuracy),
            train_score=self._score_of(train),
        )
        result = TrialResult(State.COMPLETE, metrics)
        if self.request.scores_holdout:
            result = self._with_holdout(result, self._judged_outputs(epoch))
        if self.request.keeps_weights:
            result = replace(result, weights=self._weights(temperature=None))
        return result

    def result_at_best(self, best: Epoch) -> TrialResult:
        """With `checkpoint=best`, the trial's own weights are the finished ones."""
        result = self.result(best)
        if result.state != State.COMPLETE:
            return result
        result = replace(self.finished(result, best), best_epoch=best.number)
        if result.weights and result.finish:
            return replace(result, weights=self._weights(result.finish.temperature))
        return result

    def finished_on_test(self, result: TrialResult, best: Epoch) -> TrialResult:
        """The result, with what the test split says of the finished model."""
        finish = Finish(best.number, fit_temperature(best.test))
        test = with_temperature(best.test, finish.temperature)
        metrics = replace(
            result.metrics, finished_test_loss=test.loss, finished_test_score=self._score_of(test)
        )
        return replace(result, metrics=metrics, finish=finish)

    def finished(self, result: TrialResult, best: Epoch) -> TrialResult:
        """The result, with all that was asked for of the finished model."""
        result = self.finished_on_test(result, best)
        assert result.finish is not None
        temperature = result.finish.temperature
        if self.request.scores_holdout:
            judged = with_temperature(self._judged_outputs(best), temperature)
            result = self._with_finished_holdout(result, judged)
        if self.request.keeps_finished_weights:
            result = replace(result, finished_weights=self._weights(temperature))
        return result

    def _judged_outputs(self, epoch: Epoch) -> Evaluation:
        """The test examples stand in if there is no holdout."""
        return self.committee.on_holdout() if self.committee.has_holdout else epoch.test

    def _with_holdout(self, result: TrialResult, judged: Evaluation) -> TrialResult:
        examples = Examples(
            loss=judged.losses,
            score=self._scores_by_example(judged),
            classes=None if judged.is_regression else judged.targets,
            guess_loss=losses_of_guessing(self.committee.training_targets(), judged),
        )
        if self.groups is not None:
            examples = replace(examples, groups=self.groups[self.committee.judged_rows()])
        if self.committee.data.n_folds:
            examples = replace(examples, n_folds=np.array(self.committee.data.n_folds))

        metrics = result.metrics
        if self.committee.has_holdout:
            metrics = replace(
                metrics,
                holdout_loss=judged.loss,
                holdout_acc=_or_nan(judged.accuracy),
                holdout_score=self._score_of(judged),
            )
        return replace(result, metrics=metrics, examples=examples)

    def _with_finished_holdout(self, result: TrialResult, judged: Evaluation) -> TrialResult:
        assert result.examples is not None
        examples = replace(
            result.examples,
            finished_loss=judged.losses,
            finished_score=self._scores_by_example(judged),
        )
        metrics = result.metrics
        if self.committee.has_holdout:
            metrics = replace(
                metrics,
                finished_holdout_loss=judged.loss,
                finished_holdout_score=self._score_of(judged),
            )
        return replace(result, metrics=metrics, examples=examples)

    def _score_of(self, evaluation: Evaluation) -> float:
        if not math.isfinite(evaluation.loss) or not np.isfinite(evaluation.outputs).all():
            return math.nan
        if self.score == ACCURACY:
            return _or_nan(evaluation.accuracy)  # the hits were counted along with the loss
        return self.score.measure(evaluation.outputs, evaluation.targets)

    def _scores_by_example(self, evaluation: Evaluation) -> np.ndarray | None:
        if not np.isfinite(evaluation.outputs).all():
            return None
        return self.score.by_example(evaluation.outputs, evaluation.targets)

    def _weights(self, temperature: float | None) -> Weights:
        packed = _packed_weights(self.committee.module)
        inputs = with_model_code(self.inputs, self.code, self.committee.members[0].model)
        if temperature is not None:
            inputs = inputs | {TEMPERATURE: temperature}
        return Weights(packed, inputs)


def _or_nan(accuracy: float | None) -> float:
    """Regression has no accuracy."""
    return math.nan if accuracy is None else accuracy


def _packed_weights(model: nn.Module) -> bytes:
    """In memory, for us to write: torch would report a full disk as a RuntimeError."""
    state = model.state_dict()
    for name, value in state.items():
        if torch.is_tensor(value):
            state[name] = value.cpu()
    packed = io.BytesIO()
    torch.save(state, packed)
    return packed.getvalue()
