"""A small network, and the Lightning module that trains it."""

from collections.abc import Callable

import lightning
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import Subset

N_PIXELS = 64
N_CLASSES = 10


class Net(nn.Sequential):
    def __init__(self, width: int, input_dropout: float, dropout: float) -> None:
        super().__init__(
            nn.Dropout(input_dropout),
            nn.Linear(N_PIXELS, width),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(width, N_CLASSES),
        )


class Classifier(lightning.LightningModule):
    def __init__(self, net: nn.Module, optimizer: Callable[..., torch.optim.Optimizer]) -> None:
        super().__init__()
        self.net = net
        self.make_optimizer = optimizer

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        pixels, labels = batch
        return F.cross_entropy(self.net(pixels), labels)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.make_optimizer(self.parameters())

    @torch.no_grad()
    def measure(self, split: Subset) -> tuple[Tensor, Tensor]:
        """Each example's loss with dropout off, and whether it was classified rightly."""
        pixels, labels = split.dataset[split.indices]
        logits = self.net.eval()(pixels)
        return F.cross_entropy(logits, labels, reduction="none"), logits.argmax(1) == labels
