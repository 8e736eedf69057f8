"""One trial of the built-in loop: its epochs, pruning, checkpoint and final scores."""

import copy
import io
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from dropsweep.config.schema import Config
from dropsweep.core.measures import Metrics
from dropsweep.core.scores import SCORES, Score
from dropsweep.core.trial import EpochRecord, Examples, State, TrialResult
from dropsweep.data.prepared import PreparedData
from dropsweep.trainers.builtin.batches import Split, Splits, load_splits
from dropsweep.trainers.builtin.building import load_kernels, model_and_data
from dropsweep.trainers.builtin.loop import Epoch, Evaluation, evaluate, train_epochs
from dropsweep.trainers.builtin.model_code import model_digest, with_model_code
from dropsweep.trainers.device import configure_torch, select_device
from dropsweep.trainers.interface import Request


@dataclass(frozen=True)
class _Checkpoint:
    epoch: Epoch
    weights: dict[str, Any]


def train_model(config: Config, data: PreparedData, request: Request) -> TrialResult:
    assert config.epochs and config.data.batch_size and config.objective.score
    configure_torch()
    device = select_device(config.device, request.slot)
    if device.type == "cpu":
        load_kernels()
    model, data = model_and_data(config.model, data, config.seed)
    # All is read before training, as the cache may be cleared meanwhile. What is open stays so.
    scorer = _Scorer(
        score=SCORES[config.objective.score],
        groups=data.groups(),
        inputs=data.inputs() if request.keeps_weights else None,
        code=model_digest(config.model),
        splits=load_splits(data, device),
        request=request,
    )
    epochs = train_epochs(
        model.to(device),
        scorer.splits,
        config.optimizer,
        epochs=config.epochs,
        batch_size=config.data.batch_size,
        seed=config.seed,
    )

    needs_best = config.checkpoint == "best" or request.also_at_best_epoch
    best: _Checkpoint | None = None
    for epoch in epochs:
        metrics = scorer.metrics_of(epoch)
        is_hopeless = request.after_epoch(EpochRecord(epoch.number, metrics))
        if not epoch.is_finite:
            return _diverged(epoch)
        if is_hopeless and epoch.number < config.epochs:
            return TrialResult(State.PRUNED, metrics)
        if needs_best and (best is None or epoch.test.loss < best.epoch.test.loss):
            best = _Checkpoint(epoch, copy.deepcopy(model.state_dict()))

    if best is None:
        return scorer.result(model, epoch)
    if config.checkpoint == "best":
        return scorer.result_at(best, model)
    at_last_epoch = scorer.result(model, epoch)
    return replace(at_last_epoch, at_best_epoch=scorer.result_at(best, model))


def _diverged(epoch: Epoch) -> TrialResult:
    cause = f"the loss or a weight was not finite in epoch {epoch.number}"
    return TrialResult(State.DIVERGED, error=cause)


@dataclass(frozen=True)
class _Scorer:
    """Turns a model and its last epoch into all that the request asks for."""

    score: Score
    groups: np.ndarray | None
    inputs: dict[str, Any] | None
    code: str | None  # the digest of a user's model
    splits: Splits
    request: Request

    def metrics_of(self, epoch: Epoch) -> Metrics:
        return Metrics(
            running_train_loss=epoch.running_loss,
            running_train_acc=_or_nan(epoch.running_accuracy),
            test_loss=epoch.test.loss,
            test_acc=_or_nan(epoch.test.accuracy),
            test_score=self._score_of(epoch.test),
        )

    def result_at(self, checkpoint: _Checkpoint, model: nn.Module) -> TrialResult:
        """This puts the checkpoint's weights into the model."""
        model.load_state_dict(checkpoint.weights)
        return replace(self.result(model, checkpoint.epoch), best_epoch=checkpoint.epoch.number)

    def result(self, model: nn.Module, epoch: Epoch) -> TrialResult:
        """Of the weights that the model holds, which are those of `epoch`."""
        train = evaluate(model, self.splits.train)
        if not math.isfinite(train.loss):
            return _diverged(epoch)
        metrics = replace(
            self.metrics_of(epoch),
            gap=epoch.test.loss - train.loss,
            train_loss=train.loss,
            train_acc=_or_nan(train.accuracy),
            train_score=self._score_of(train),
        )
        result = TrialResult(State.COMPLETE, metrics)
        if self.request.scores_holdout:
            result = self._with_holdout(result, model, epoch)
        if self.request.keeps_weights:
            weights = _packed_weights(model)
            inputs = with_model_code(self.inputs, self.code, model)
            result = replace(result, weights=weights, inputs=inputs)
        return result

    def _with_holdout(self, result: TrialResult, model: nn.Module, epoch: Epoch) -> TrialResult:
        if not len(self.splits.holdout):
            return replace(result, examples=self._examples(epoch.test, self.splits.test))
        holdout = evaluate(model, self.splits.holdout)
        metrics = replace(
            result.metrics,
            holdout_loss=holdout.loss,
            holdout_acc=_or_nan(holdout.accuracy),
            holdout_score=self._score_of(holdout),
        )
        examples = self._examples(holdout, self.splits.holdout)
        return replace(result, metrics=metrics, examples=examples)

    def _score_of(self, evaluation: Evaluation) -> float:
        if not math.isfinite(evaluation.loss) or not np.isfinite(evaluation.outputs).all():
            return math.nan
        return self.score.measure(evaluation.outputs, evaluation.targets)

    def _examples(self, evaluation: Evaluation, split: Split) -> Examples:
        examples = Examples(loss=evaluation.losses)
        if np.isfinite(evaluation.outputs).all():
            scores = self.score.by_example(evaluation.outputs, evaluation.targets)
            examples = replace(examples, score=scores)
        if self.groups is not None:
            examples = replace(examples, groups=self.groups[split.rows.cpu().numpy()])
        if not self.score.for_regression:
            examples = replace(examples, classes=evaluation.targets)
        return examples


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
