"""One trial of the built-in loop: its epochs, pruning and checkpoint."""

import copy
from dataclasses import replace
from typing import Any

from torch import nn

from dropsweep.config.schema import Config
from dropsweep.core.scores import SCORES
from dropsweep.core.trial import EpochRecord, State, TrialResult
from dropsweep.data.prepared import PreparedData
from dropsweep.trainers.builtin.batches import load_splits
from dropsweep.trainers.builtin.building import load_kernels, model_and_data
from dropsweep.trainers.builtin.loop import Epoch, train_epochs
from dropsweep.trainers.builtin.model_code import model_digest
from dropsweep.trainers.builtin.scorer import Scorer, diverged
from dropsweep.trainers.device import configure_torch, select_device
from dropsweep.trainers.interface import Request


def train_model(config: Config, data: PreparedData, request: Request) -> TrialResult:
    assert config.epochs and config.data.batch_size and config.objective.score
    configure_torch()
    device = select_device(config.device, request.slot)
    if device.type == "cpu":
        load_kernels()
    model, data = model_and_data(config.model, data, config.seed)
    # All is read before training, as the cache may be cleared meanwhile. What is open stays so.
    scorer = Scorer(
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

    best = _BestEpoch(keeps_weights=config.checkpoint == "best" or scorer.needs_finished_weights)
    for epoch in epochs:
        metrics = scorer.metrics_of(epoch)
        is_hopeless = request.after_epoch(EpochRecord(epoch.number, metrics))
        if not epoch.is_finite:
            return diverged(epoch)
        best.consider(epoch, model)
        if is_hopeless and epoch.number < config.epochs:
            return scorer.finished_on_test(TrialResult(State.PRUNED, metrics), best.epoch)

    if config.checkpoint == "best":
        best.restore(model)
        return scorer.result_at_best(model, best.epoch)

    result = scorer.result(model, epoch)
    if result.state != State.COMPLETE:
        return result
    best.restore(model)
    result = scorer.finished(result, model, best.epoch)
    if request.also_at_best_epoch:
        return replace(result, at_best_epoch=scorer.result_at_best(model, best.epoch))
    return result


class _BestEpoch:
    """The epoch with the lowest test loss so far."""

    def __init__(self, keeps_weights: bool) -> None:
        self._keeps_weights = keeps_weights
        self._epoch: Epoch | None = None
        self._weights: dict[str, Any] | None = None

    @property
    def epoch(self) -> Epoch:
        assert self._epoch is not None
        return self._epoch

    def consider(self, epoch: Epoch, model: nn.Module) -> None:
        if self._epoch is not None and epoch.test.loss >= self._epoch.test.loss:
            return
        self._epoch = epoch
        if self._keeps_weights:
            self._weights = copy.deepcopy(model.state_dict())

    def restore(self, model: nn.Module) -> None:
        """Put its weights into the model, if they were kept."""
        if self._weights is not None:
            model.load_state_dict(self._weights)
