"""One trial of the built-in loop: its epochs, pruning and checkpoint."""

import copy
from dataclasses import replace
from typing import Any

from torch import nn

from dropsweep.config.schema import Config
from dropsweep.core.scores import SCORES
from dropsweep.core.trial import EpochRecord, State, TrialResult
from dropsweep.data.prepared import PreparedData
from dropsweep.trainers.builtin.building import load_kernels
from dropsweep.trainers.builtin.committee import Committee
from dropsweep.trainers.builtin.loop import Epoch
from dropsweep.trainers.builtin.model_code import model_digest
from dropsweep.trainers.builtin.scorer import Scorer, diverged
from dropsweep.trainers.device import configure_torch, select_device
from dropsweep.trainers.interface import Request


def train_model(config: Config, data: PreparedData, request: Request) -> TrialResult:
    assert config.epochs and config.objective.score
    configure_torch()
    device = select_device(config.device, request.slot)
    if device.type == "cpu":
        load_kernels(config.target)
    committee = Committee.of(config, data, device)
    model = committee.module
    # All is read before training, as the cache may be cleared meanwhile. What is open stays so.
    scorer = Scorer(
        committee=committee,
        score=SCORES[config.objective.score],
        groups=data.groups(),
        inputs=committee.inputs() if request.keeps_weights else None,
        code=model_digest(config.model),
        request=request,
    )

    best = _BestEpoch(keeps_weights=config.checkpoint == "best" or scorer.needs_finished_weights)
    for epoch in committee.train_epochs(config):
        metrics = scorer.metrics_of(epoch)
        is_hopeless = request.after_epoch(EpochRecord(epoch.number, metrics))
        if not epoch.is_finite:
            return diverged(epoch)
        best.consider(epoch, model)
        if is_hopeless and epoch.number < config.epochs:
            return scorer.finished_on_test(TrialResult(State.PRUNED, metrics), best.epoch)

    if config.checkpoint == "best":
        best.restore(model)
        return scorer.result_at_best(best.epoch)

    result = scorer.result(epoch)
    if result.state != State.COMPLETE:
        return result
    best.restore(model)
    result = scorer.finished(result, best.epoch)
    if request.also_at_best_epoch:
        return replace(result, at_best_epoch=scorer.result_at_best(best.epoch))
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
