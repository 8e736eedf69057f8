"""The training loop, the same for every model and device."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dropsweep.config.schema import OptimizerConfig
from dropsweep.training.batches import Split, Splits
from dropsweep.training.optimizer import Optimizer

SCORING_BATCH = 256  # small enough for a batch and its activations to stay in cache
TALLY_EVERY = 2**18  # logits; scoring many batches in one go saves several small operations a step

Epoch = dict[str, float]


@dataclass
class Outcome:
    state: str = "complete"
    metrics: dict[str, float] = field(default_factory=dict)


def _cross_entropy(logits: Tensor, labels: Tensor, reduction: str) -> Tensor:
    if logits.is_cpu and logits.shape[1] < 16 and logits.numel() > 1000:
        # Torch's softmax does not vectorise over a handful of classes, but it does over the examples.
        return F.nll_loss(logits.T.log_softmax(0).T, labels, reduction=reduction)
    return F.cross_entropy(logits, labels, reduction=reduction)


class _Tally:
    """Per-example means of loss and accuracy, read from the device only at the end."""

    def __init__(self) -> None:
        self.waiting: list[tuple[Tensor, Tensor]] = []
        self.sums: list[Tensor] = []
        self.count = 0

    def add(self, logits: Tensor, labels: Tensor) -> None:
        self.waiting.append((logits, labels))
        if len(self.waiting) * logits.numel() >= TALLY_EVERY:
            self._flush()

    def _flush(self) -> None:
        logits, labels = map(torch.cat, zip(*self.waiting, strict=True))
        self.waiting.clear()
        self.count += len(labels)
        loss = _cross_entropy(logits, labels, "sum")
        self.sums.append(torch.stack([loss, (logits.argmax(1) == labels).sum()]))

    def means(self) -> tuple[float, float]:
        if self.waiting:
            self._flush()
        loss, hits = torch.stack(self.sums).cpu().double().sum(0).tolist()
        return loss / self.count, hits / self.count


@torch.no_grad()
def score(model: nn.Module, split: Split) -> tuple[float, float]:
    """Mean loss and accuracy over all examples, with dropout off."""
    model.eval()
    tally = _Tally()
    for inputs, labels in split.batches(SCORING_BATCH):
        tally.add(model(inputs), labels)
    return tally.means()


def _train_epoch(
    model: nn.Module, optimizer: Optimizer, split: Split, batch_size: int, shuffler: torch.Generator
) -> tuple[float, float]:
    model.train()
    tally = _Tally()
    for inputs, labels in split.batches(batch_size, shuffler):
        logits = model(inputs)
        _cross_entropy(logits, labels, "mean").backward()
        optimizer.step()
        tally.add(logits.detach(), labels)
    return tally.means()


def train(
    model: nn.Module,
    splits: Splits,
    optimizer_config: OptimizerConfig,
    *,
    epochs: int,
    batch_size: int,
    seed: int,
    after_epoch: Callable[[Epoch], bool],
) -> Outcome:
    """Train `model` in place. `after_epoch` gets each epoch's metrics, and prunes the trial by returning true."""
    optimizer = Optimizer(model.parameters(), optimizer_config, epochs * len(splits.train.batch_sizes(batch_size)))
    # The order of batches has its own stream, so that trials on one seed share it whatever their rates.
    shuffler = torch.Generator().manual_seed(seed ^ 0x5EED5EED)
    outcome = Outcome()
    for epoch in range(1, epochs + 1):
        running_loss, running_acc = _train_epoch(model, optimizer, splits.train, batch_size, shuffler)
        test_loss, test_acc = score(model, splits.test)
        outcome.metrics = {"running_train_loss": running_loss, "test_loss": test_loss, "test_acc": test_acc}
        stop = after_epoch({"epoch": epoch, "running_train_acc": running_acc, **outcome.metrics})
        # The sparse kernels skip 0 * inf, so a broken weight need not show in the loss.
        weights = [float(parameter.detach().sum()) for parameter in model.parameters()]
        if not math.isfinite(running_loss + test_loss + sum(weights)):
            return Outcome("diverged")
        if stop and epoch < epochs:
            return Outcome("pruned", outcome.metrics)

    train_loss, train_acc = score(model, splits.train)
    if not math.isfinite(train_loss):
        return Outcome("diverged")
    outcome.metrics |= {"train_loss": train_loss, "train_acc": train_acc, "gap": test_loss - train_loss}
    return outcome
