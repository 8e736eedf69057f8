"""Dropout from bulk random bits: sixteen an element, where torch draws a whole float."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dropsweep.kernels.noise import random_draws

SEEDS = 2**62
# A standard normal value for each 16-bit draw, read as unsigned.
NORMAL_QUANTILES = (
    torch.special.ndtri((torch.arange(2**16, dtype=torch.float64) + 0.5) / 2**16).float().numpy()
)


def draw_bits(shape: Sequence[int]) -> Tensor:
    """Uniform int16 values that follow torch's seed."""
    return torch.from_numpy(
        random_draws(int(torch.randint(SEEDS, ())), math.prod(shape)).reshape(shape)
    )


def threshold_and_scale(p: float) -> tuple[int, float]:
    """The lowest draw that keeps an element, and the factor for those that are kept."""
    if not 0 <= p <= 1:
        raise ValueError(f"A dropout rate must be between 0 and 1, got {p}.")
    return min(round(p * 2**16), 2**16 - 1) - 2**15, 0.0 if p == 1 else 1 / (1 - p)


def dropout_layer(x: Tensor, p: float) -> Tensor:
    """Keep each element with probability 1 - p and scale it by 1 / (1 - p), which preserves the mean."""
    threshold, scale = threshold_and_scale(p)
    if p == 0:
        return x
    if not x.is_cpu:
        return F.dropout(x.to(torch.result_type(x, scale)), p)  # one kernel there
    keep = draw_bits(x.shape) >= threshold
    return x * keep.to(torch.result_type(x, scale)).mul_(scale)


def gaussian_layer(x: Tensor, p: float) -> Tensor:
    """Multiply by normal noise with the mean, 1, and the variance, p / (1 - p), of dropout at rate p."""
    if not 0 < p < 1:
        return dropout_layer(x, p)
    deviation = math.sqrt(p / (1 - p))
    if not x.is_cpu:
        return x * torch.empty_like(x).normal_(1, deviation)
    normal = NORMAL_QUANTILES.take(draw_bits([x.numel()]).numpy().view(np.uint16))
    return x * torch.from_numpy((normal * deviation + 1).reshape(x.shape)).to(x.dtype)


NOISES = {"bernoulli": dropout_layer, "gaussian": gaussian_layer}


class Dropout(nn.Module):
    """A quicker stand-in for `nn.Dropout`. Active in training mode only."""

    def __init__(self, p: float, noise: str = "bernoulli") -> None:
        super().__init__()
        if noise not in NOISES:
            raise ValueError(f"The noise must be one of {', '.join(NOISES)}, got {noise!r}.")
        self.p, self.noise = p, noise

    def forward(self, x: Tensor) -> Tensor:
        return NOISES[self.noise](x, self.p) if self.training else x
