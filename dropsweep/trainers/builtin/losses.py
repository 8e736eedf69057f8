"""What a model's outputs mean, and their loss.

That is cross-entropy for class labels, and squared error for float targets.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

# Scoring this many outputs in one go, from many batches, saves several small operations a step.
TALLY_EVERY = 2**18
# Torch's softmax does not vectorise over fewer classes than this, but it does over the examples.
# Turning the logits round for that pays once there are enough of them.
_FEW_CLASSES = 16
_MANY_LOGITS = 1000


class Means(NamedTuple):
    """The loss and the accuracy, as means over examples."""

    loss: float
    accuracy: float | None  # None for regression

    @classmethod
    def of_sums(cls, loss: float, hits: float, count: int, is_regression: bool) -> "Means":
        accuracy = None if is_regression else hits / count
        return cls(loss / count, accuracy)


class ScoredOutputs(NamedTuple):
    """A model on every example of a split."""

    means: Means
    outputs: Tensor  # on the CPU, in the form that `as_outputs` gives


def as_outputs(raw: Tensor, is_regression: bool) -> Tensor:
    """What a model returned, with a row for each example.

    A classifier's lone logit z stands for the logits [0, z].
    """
    outputs = raw.unsqueeze(1) if raw.ndim == 1 else raw
    if outputs.shape[1] == 1 and not is_regression:
        return F.pad(outputs, (1, 0))
    return outputs


def reduced_loss(outputs: Tensor, targets: Tensor, reduction: str) -> Tensor:
    """`reduction` is torch's: "mean", "sum" or "none"."""
    if targets.is_floating_point():
        column = targets.unsqueeze(1).to(outputs.dtype)
        return F.mse_loss(outputs, column, reduction=reduction).squeeze(-1)
    n_classes = outputs.shape[1]
    if outputs.is_cpu and n_classes < _FEW_CLASSES and outputs.numel() > _MANY_LOGITS:
        log_probabilities = outputs.T.log_softmax(0).T
        return F.nll_loss(log_probabilities, targets, reduction=reduction)
    return F.cross_entropy(outputs, targets, reduction=reduction)


def mean_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    return reduced_loss(outputs, targets, "mean")


class Tally:
    """Adds up the loss and the hits of many batches, and reads them from the device only once."""

    def __init__(self, is_regression: bool) -> None:
        self.is_regression = is_regression
        self.waiting_outputs: list[Tensor] = []
        self.waiting_targets: list[Tensor] = []
        self.sums: list[Tensor] = []  # each holds a loss and a number of hits
        self.count = 0

    def add(self, outputs: Tensor, targets: Tensor) -> None:
        self.waiting_outputs.append(outputs)
        self.waiting_targets.append(targets)
        if len(self.waiting_outputs) * outputs.numel() >= TALLY_EVERY:
            self._flush()

    def means(self) -> Means:
        if self.waiting_outputs:
            self._flush()
        sums = torch.stack(self.sums).cpu().double()
        loss, hits = sums.sum(0).tolist()
        return Means.of_sums(loss, hits, self.count, self.is_regression)

    def _flush(self) -> None:
        outputs = torch.cat(self.waiting_outputs)
        targets = torch.cat(self.waiting_targets)
        self.waiting_outputs.clear()
        self.waiting_targets.clear()
        self.count += len(targets)
        loss = reduced_loss(outputs, targets, "sum")
        hits = (outputs.argmax(1) == targets).sum()
        self.sums.append(torch.stack([loss, hits]))
