"""Dropout from bulk random bits: sixteen an element, where torch draws a whole float."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dropsweep.kernels.noise import random_draws

SEED_LIMIT = 2**62  # each mask grows from one seed below this
# A draw is an int16.
_POSSIBLE_DRAWS = 2**16
_LOWEST_DRAW = -(2**15)


def _normal_quantiles() -> np.ndarray:
    draws = torch.arange(_POSSIBLE_DRAWS, dtype=torch.float64)
    probabilities = (draws + 0.5) / _POSSIBLE_DRAWS
    return torch.special.ndtri(probabilities).float().numpy()


# A standard normal value for each draw, when that is read as unsigned.
NORMAL_QUANTILES = _normal_quantiles()


def _draw(shape: Sequence[int]) -> np.ndarray:
    """Uniform int16 values that follow torch's seed."""
    seed = int(torch.randint(SEED_LIMIT, ()))
    return random_draws(seed, math.prod(shape)).reshape(shape)


def threshold_and_scale(p: float) -> tuple[int, float]:
    """The lowest draw that keeps an element, and the factor for those that are kept."""
    if not 0 <= p <= 1:
        raise ValueError(f"A dropout rate must be between 0 and 1, got {p}.")
    # The threshold has to be an int16 too. At p = 1 the scale removes what the top draw lets by.
    draws_that_drop = min(round(p * _POSSIBLE_DRAWS), _POSSIBLE_DRAWS - 1)
    scale = 0.0 if p == 1 else 1 / (1 - p)
    return _LOWEST_DRAW + draws_that_drop, scale


def gaussian_deviation(p: float) -> float:
    """The standard deviation of the factor by which dropout at rate p multiplies an element."""
    return math.sqrt(p / (1 - p))


def dropout_layer(x: Tensor, p: float) -> Tensor:
    """Keep each element with probability 1 - p, and scale it by 1 / (1 - p) to preserve the mean.

    The mask follows `torch.manual_seed`. This function always drops, so call it in training only,
    or use `Dropout`.

    Example:
        >>> dropout_layer(torch.ones(1000), p=0.5).unique()
        tensor([0., 2.])
    """
    threshold, scale = threshold_and_scale(p)
    if p == 0:
        return x
    dtype = torch.result_type(x, scale)
    if not x.is_cpu:
        return F.dropout(x.to(dtype), p)  # on a GPU, torch does this in a single kernel
    keep = torch.from_numpy(_draw(x.shape)) >= threshold
    return x * keep.to(dtype).mul_(scale)


def gaussian_layer(x: Tensor, p: float) -> Tensor:
    """Multiply by normal noise with the mean, 1, and the variance of dropout at rate p."""
    if not 0 < p < 1:
        return dropout_layer(x, p)
    deviation = gaussian_deviation(p)
    if not x.is_cpu:
        return x * torch.empty_like(x).normal_(1, deviation)
    draws = _draw([x.numel()]).view(np.uint16)
    factors = NORMAL_QUANTILES.take(draws) * deviation + 1
    return x * torch.from_numpy(factors.reshape(x.shape)).to(x.dtype)


NOISES = {"bernoulli": dropout_layer, "gaussian": gaussian_layer}


class Dropout(nn.Module):
    """A quicker stand-in for `nn.Dropout`. Active in training mode only.

    With `noise="gaussian"` it multiplies by normal noise of the same mean and variance as a mask.

    Example:
        >>> layer = Dropout(0.5)
        >>> layer(torch.ones(1000)).unique()
        tensor([0., 2.])
        >>> layer.eval()(torch.ones(3))
        tensor([1., 1., 1.])
    """

    def __init__(self, p: float, noise: str = "bernoulli") -> None:
        super().__init__()
        if noise not in NOISES:
            raise ValueError(f"The noise must be one of {', '.join(NOISES)}, got {noise!r}.")
        self.p = p
        self.noise = noise

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        add_noise = NOISES[self.noise]
        return add_noise(x, self.p)
