"""The training loop, the same for every model and device."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from dropsweep.config.schema import OptimizerConfig
from dropsweep.models.hooks import are_altered
from dropsweep.models.layout import prefer_channels_last
from dropsweep.trainers.builtin.batches import Split, Splits
from dropsweep.trainers.builtin.compiled import CompiledChain
from dropsweep.trainers.builtin.losses import (
    Means,
    ScoredOutputs,
    Tally,
    as_outputs,
    mean_loss,
    reduced_loss,
)
from dropsweep.trainers.builtin.optimizer import Optimizer
from dropsweep.trainers.builtin.replay import ReplayedStep, Step, can_replay

SCORING_BATCH = 256  # small enough for a batch and its activations to stay in cache
# On a GPU, a batch may grow to this many examples, or this many input values.
_GPU_SCORING_BATCH = 4096
_GPU_SCORING_VALUES = 2**21

_TRIED_EXAMPLES = 2  # the fewest that batch normalisation trains on
_SHUFFLING_STREAM = 0x5EED5EED


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model on every example of a split, with dropout off. The arrays follow the split's rows."""

    loss: float
    accuracy: float | None  # None for regression
    outputs: np.ndarray  # a row an example: a logit for each class, or one prediction
    targets: np.ndarray

    @property
    def is_regression(self) -> bool:
        return self.accuracy is None

    @cached_property
    def losses(self) -> np.ndarray:
        """The loss of each example."""
        outputs = torch.from_numpy(self.outputs)
        targets = torch.from_numpy(self.targets)
        return reduced_loss(outputs, targets, "none").numpy()


@dataclass(frozen=True)
class Epoch:
    number: int  # from 1
    running_loss: float  # over the epoch's batches, with dropout on
    running_accuracy: float | None
    test: Evaluation
    is_finite: bool  # the losses and every weight


def train_epochs(
    model: nn.Module,
    splits: Splits,
    optimizer_config: OptimizerConfig,
    *,
    epochs: int,
    batch_size: int,
    seed: int,
) -> Iterator[Epoch]:
    """Train `model` in place. Whenever an epoch is yielded, it holds that epoch's weights.

    Between epochs the caller may load weights or add hooks, but must leave the layers as they are.
    """
    split = splits.train
    steps_an_epoch = len(split.batch_sizes(batch_size))
    optimizer = Optimizer(model.parameters(), optimizer_config, total_steps=epochs * steps_an_epoch)
    step: Step = partial(_step, model, optimizer, split)
    if split.features.is_cuda and optimizer.fused and can_replay(model):
        step = ReplayedStep(step, split.features.device)
    # The order of batches has its own random stream, so that trials on one seed share it whatever
    # their rates.
    shuffler = torch.Generator().manual_seed(seed ^ _SHUFFLING_STREAM)
    # A small table's epoch takes milliseconds, so whatever can be is found out only once.
    training_chain = CompiledChain.of(model, split)
    test_chain = CompiledChain.of(model, splits.test)
    modules = list(model.modules())
    weights = list(model.parameters())
    model.eval()  # the kernels heed no mode, and an epoch ends in this one
    if not training_chain and split.features.is_cpu:
        prefer_channels_last(model, split.inputs(split.rows[:_TRIED_EXAMPLES]))
    for number in range(1, epochs + 1):
        if training_chain and test_chain and not are_altered(modules, weights):
            running = training_chain.train(optimizer, batch_size, shuffler)
            test = _evaluation(test_chain.score(), splits.test)
        else:
            model.train()
            running = _train_step_by_step(step, optimizer, split, batch_size, shuffler)
            test = evaluate(model, splits.test)
        # The sparse kernels skip 0 * inf, so a broken weight need not show in the loss.
        is_finite = math.isfinite(running.loss + test.loss + _sum_of(weights))
        yield Epoch(
            number=number,
            running_loss=running.loss,
            running_accuracy=running.accuracy,
            test=test,
            is_finite=is_finite,
        )


@torch.no_grad()
def evaluate(model: nn.Module, split: Split) -> Evaluation:
    model.eval()
    chain = CompiledChain.of(model, split)
    scored = chain.score() if chain else _score_batch_by_batch(model, split)
    return _evaluation(scored, split)


def _evaluation(scored: ScoredOutputs, split: Split) -> Evaluation:
    return Evaluation(
        loss=scored.means.loss,
        accuracy=scored.means.accuracy,
        outputs=scored.outputs.numpy(),
        targets=split.targets(),
    )


def scoring_batch_size(model: nn.Module, split: Split) -> int:
    """How many examples `evaluate` gives the model at a time."""
    # A GPU is quicker on large batches. But a model that cannot be replayed has layers that we do
    # not know, and might need any amount of memory for one.
    if not split.features.is_cuda or not can_replay(model):
        return SCORING_BATCH
    size = _GPU_SCORING_VALUES // math.prod(split.shape)
    return min(max(size, SCORING_BATCH), _GPU_SCORING_BATCH)


def forward_and_backward(model: nn.Module, split: Split, rows: Tensor) -> Tensor:
    """Give the parameters their gradients for one batch, and return the model's outputs."""
    outputs = as_outputs(model(split.inputs(rows)), split.is_regression)
    targets = split.labels.index_select(0, rows)
    mean_loss(outputs, targets).backward()
    return outputs


def _step(
    model: nn.Module, optimizer: Optimizer, split: Split, rows: Tensor, lr: float | Tensor
) -> Tensor:
    outputs = forward_and_backward(model, split, rows)
    optimizer.step(lr)
    return outputs.detach()


def _train_step_by_step(
    step: Step, optimizer: Optimizer, split: Split, batch_size: int, shuffler: torch.Generator
) -> Means:
    tally = Tally(split.is_regression)
    lrs = optimizer.next_lrs(len(split.batch_sizes(batch_size)))
    batches = split.batches(batch_size, shuffler)
    for (rows, targets), lr in zip(batches, lrs, strict=True):
        tally.add(step(rows, lr), targets)
    return tally.means()


def _score_batch_by_batch(model: nn.Module, split: Split) -> ScoredOutputs:
    tally = Tally(split.is_regression)
    parts = []
    for rows, targets in split.batches(scoring_batch_size(model, split)):
        outputs = as_outputs(model(split.inputs(rows)), split.is_regression)
        tally.add(outputs, targets)
        parts.append(outputs)
    return ScoredOutputs(tally.means(), torch.cat(parts).cpu().float())


def _sum_of(weights: list[nn.Parameter]) -> float:
    return sum(float(weight.detach().sum()) for weight in weights)
