"""One trial of the built-in loop: its epochs, pruning, checkpoint and final scores."""

import copy
import io
import math
from typing import Any

import numpy as np
import torch
from torch import nn

from dropsweep.config.schema import Config
from dropsweep.core.scores import SCORES, Score
from dropsweep.core.trial import Examples, Row, State, TrialResult
from dropsweep.data.prepared import PreparedData
from dropsweep.trainers.builtin.batches import Splits, load_splits
from dropsweep.trainers.builtin.building import load_kernels, model_and_data
from dropsweep.trainers.builtin.loop import Epoch, Evaluation, evaluate, train_epochs
from dropsweep.trainers.device import configure_torch, select_device
from dropsweep.trainers.interface import Request


def train_model(config: Config, data: PreparedData, request: Request) -> TrialResult:
    assert config.epochs and config.data.batch_size and config.objective.score
    configure_torch()
    device, score = select_device(config.device, request.slot), SCORES[config.objective.score]
    if device.type == "cpu":
        load_kernels()
    model, data = model_and_data(config.model, data, config.seed)
    # Read before training, as the cache may be cleared meanwhile. What is open stays readable.
    groups, inputs = data.groups(), data.inputs() if request.keeps_weights else None
    splits, best, best_weights = load_splits(data, device), None, dict[str, Any]()
    epochs = train_epochs(
        model.to(device), splits, config.optimizer,
        epochs=config.epochs, batch_size=config.data.batch_size, seed=config.seed,
    )  # fmt: skip
    for epoch in epochs:
        cells = {"running_train_loss": epoch.running_loss, **_cells("test", epoch.test, score)}
        stop = request.after_epoch(
            {"epoch": epoch.number, "running_train_acc": epoch.running_accuracy, **cells}
        )
        if not epoch.is_finite:
            return _diverged(epoch)
        if stop and epoch.number < config.epochs:
            return TrialResult(State.PRUNED, cells)
        if (config.checkpoint == "best" or request.also_at_best_epoch) and (
            not best or epoch.test.loss < best.test.loss
        ):
            best, best_weights = epoch, copy.deepcopy(model.state_dict())

    result = (
        None
        if config.checkpoint == "best"
        else _scored(model, epoch, splits, groups, inputs, score, request)
    )
    if best:
        model.load_state_dict(best_weights)
        at_best = _scored(model, best, splits, groups, inputs, score, request)
        at_best.metrics["best_epoch"] = best.number
        if result is None:
            return at_best
        result.at_best_epoch = at_best
    assert result
    return result


def _diverged(epoch: Epoch) -> TrialResult:
    return TrialResult(
        State.DIVERGED, error=f"the loss or a weight was not finite in epoch {epoch.number}"
    )


def _cells(split: str, evaluation: Evaluation, score: Score) -> Row:
    is_finite = math.isfinite(evaluation.loss) and np.isfinite(evaluation.outputs).all()
    return {
        f"{split}_loss": evaluation.loss,
        f"{split}_acc": evaluation.accuracy,
        f"{split}_score": score.measure(evaluation.outputs, evaluation.targets)
        if is_finite
        else None,
    }


def _scored(
    model: nn.Module,
    epoch: Epoch,
    splits: Splits,
    groups: Any,
    inputs: Any,
    score: Score,
    request: Request,
) -> TrialResult:
    """The result of the weights that `model` holds, which are those of `epoch`."""
    train = evaluate(model, splits.train)
    if not math.isfinite(train.loss):
        return _diverged(epoch)
    metrics = _cells("train", train, score) | _cells("test", epoch.test, score)
    result = TrialResult(
        State.COMPLETE,
        metrics | {"running_train_loss": epoch.running_loss, "gap": epoch.test.loss - train.loss},
    )
    if request.scores_holdout:
        split, judged = splits.test, epoch.test
        if len(splits.holdout):
            split, judged = splits.holdout, evaluate(model, splits.holdout)
            result.metrics |= _cells("holdout", judged, score)
        result.examples = Examples(
            judged.losses,
            score.by_example(judged.outputs, judged.targets)
            if np.isfinite(judged.outputs).all()
            else None,
            None if groups is None else groups[split.rows.cpu().numpy()],
            None if score.for_regression else judged.targets,
        )
    if request.keeps_weights:
        packed = io.BytesIO()  # written by us, as torch reports a full disk as a RuntimeError
        state = model.state_dict()
        state.update({name: value.cpu() for name, value in state.items() if torch.is_tensor(value)})
        torch.save(state, packed)
        result.weights, result.inputs = packed.getvalue(), inputs
    return result
