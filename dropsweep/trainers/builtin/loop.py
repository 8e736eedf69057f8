"""The training loop, the same for every model and device."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from dropsweep.config.schema import OptimizerConfig
from dropsweep.trainers.builtin.batches import Split, Splits
from dropsweep.trainers.builtin.compiled import CompiledChain
from dropsweep.trainers.builtin.losses import Tally, as_outputs, mean_loss, reduced_loss
from dropsweep.trainers.builtin.optimizer import Optimizer
from dropsweep.trainers.builtin.replay import ReplayedStep, Step, can_replay

SCORING_BATCH = 256  # small enough for a batch and its activations to stay in cache


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model on every example of a split, with dropout off. The arrays are in the split's order."""

    loss: float
    accuracy: float | None  # None for regression
    outputs: np.ndarray  # a row an example: a logit for each class, or one prediction
    targets: np.ndarray

    @cached_property
    def losses(self) -> np.ndarray:
        return reduced_loss(
            torch.from_numpy(self.outputs), torch.from_numpy(self.targets), "none"
        ).numpy()


@dataclass(frozen=True)
class Epoch:
    number: int  # from 1
    running_loss: float  # over the epoch's batches, with dropout on
    running_accuracy: float | None
    test: Evaluation
    is_finite: bool  # the losses and every weight


def _scoring_batch(model: nn.Module, split: Split) -> int:
    """A GPU is quicker on large batches, but the memory that an unknown model needs for one could be any amount."""
    if split.features.is_cuda and can_replay(model):
        return min(16 * SCORING_BATCH, max(SCORING_BATCH, 2**21 // math.prod(split.shape)))
    return SCORING_BATCH


def _score(model: nn.Module, split: Split) -> tuple[float, float | None, Tensor]:
    model.eval()
    if chain := CompiledChain.of(model, split):
        loss, accuracy, outputs = chain.score()
        return loss, accuracy, as_outputs(outputs, split.is_regression)
    tally, parts = Tally(split.is_regression), []
    for rows, targets in split.batches(_scoring_batch(model, split)):
        parts.append(as_outputs(model(split.inputs(rows)), split.is_regression))
        tally.add(parts[-1], targets)
    return *tally.means(), torch.cat(parts).cpu().float()


@torch.no_grad()
def evaluate(model: nn.Module, split: Split) -> Evaluation:
    loss, accuracy, outputs = _score(model, split)
    return Evaluation(loss, accuracy, outputs.numpy(), split.labels[split.rows].cpu().numpy())


def _step(
    model: nn.Module, optimizer: Optimizer, split: Split, rows: Tensor, lr: float | Tensor
) -> Tensor:
    outputs = as_outputs(model(split.inputs(rows)), split.is_regression)
    mean_loss(outputs, split.labels.index_select(0, rows)).backward()
    optimizer.step(lr)
    return outputs.detach()


def _train_epoch(
    model: nn.Module,
    optimizer: Optimizer,
    step: Step,
    split: Split,
    batch_size: int,
    shuffler: torch.Generator,
) -> tuple[float, float | None]:
    model.train()
    if chain := CompiledChain.of(model, split):
        return chain.train(optimizer, batch_size, shuffler)
    tally, lrs = Tally(split.is_regression), optimizer.next_lrs(len(split.batch_sizes(batch_size)))
    for (rows, targets), lr in zip(split.batches(batch_size, shuffler), lrs, strict=True):
        tally.add(step(rows, lr), targets)
    return tally.means()


def train_epochs(
    model: nn.Module,
    splits: Splits,
    optimizer_config: OptimizerConfig,
    *,
    epochs: int,
    batch_size: int,
    seed: int,
) -> Iterator[Epoch]:
    """Train `model` in place. Whenever an epoch is yielded, the model's parameters hold the current weights."""
    optimizer = Optimizer(
        model.parameters(), optimizer_config, epochs * len(splits.train.batch_sizes(batch_size))
    )
    step: Step = partial(_step, model, optimizer, splits.train)
    if splits.train.features.is_cuda and optimizer.fused and can_replay(model):
        step = ReplayedStep(step, splits.train.features.device)
    # The order of batches has its own stream, so that trials on one seed share it whatever their rates.
    shuffler = torch.Generator().manual_seed(seed ^ 0x5EED5EED)
    for number in range(1, epochs + 1):
        loss, accuracy = _train_epoch(model, optimizer, step, splits.train, batch_size, shuffler)
        test = evaluate(model, splits.test)
        # The sparse kernels skip 0 * inf, so a broken weight need not show in the loss.
        weights = [float(parameter.detach().sum()) for parameter in model.parameters()]
        yield Epoch(number, loss, accuracy, test, math.isfinite(loss + test.loss + sum(weights)))
