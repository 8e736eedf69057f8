"""What a model's outputs mean, and their loss: cross-entropy for class labels, squared error for float targets."""

import torch
from torch import Tensor
from torch.nn import functional as F

TALLY_EVERY = 2**18  # outputs; scoring many batches in one go saves several small operations a step


def as_outputs(raw: Tensor, is_regression: bool) -> Tensor:
    """What a model returned, with a row an example. A classifier's lone logit z stands for the logits [0, z]."""
    outputs = raw.unsqueeze(1) if raw.ndim == 1 else raw
    return F.pad(outputs, (1, 0)) if outputs.shape[1] == 1 and not is_regression else outputs


def reduced_loss(outputs: Tensor, targets: Tensor, reduction: str) -> Tensor:
    if targets.is_floating_point():
        return F.mse_loss(
            outputs, targets.unsqueeze(1).to(outputs.dtype), reduction=reduction
        ).squeeze(-1)
    if outputs.is_cpu and outputs.shape[1] < 16 and outputs.numel() > 1000:
        # Torch's softmax does not vectorise over a handful of classes, but it does over the examples.
        return F.nll_loss(outputs.T.log_softmax(0).T, targets, reduction=reduction)
    return F.cross_entropy(outputs, targets, reduction=reduction)


def mean_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    return reduced_loss(outputs, targets, "mean")


class Tally:
    """Per-example means of loss and accuracy, read from the device only at the end."""

    def __init__(self, is_regression: bool) -> None:
        self.is_regression = is_regression
        self.waiting: list[tuple[Tensor, Tensor]] = []
        self.sums: list[Tensor] = []
        self.count = 0

    def add(self, outputs: Tensor, targets: Tensor) -> None:
        self.waiting.append((outputs, targets))
        if len(self.waiting) * outputs.numel() >= TALLY_EVERY:
            self._flush()

    def _flush(self) -> None:
        outputs, targets = map(torch.cat, zip(*self.waiting, strict=True))
        self.waiting.clear()
        self.count += len(targets)
        loss = reduced_loss(outputs, targets, "sum")
        self.sums.append(torch.stack([loss, (outputs.argmax(1) == targets).sum()]))

    def means(self) -> tuple[float, float | None]:
        if self.waiting:
            self._flush()
        loss, hits = torch.stack(self.sums).cpu().double().sum(0).tolist()
        return loss / self.count, None if self.is_regression else hits / self.count
