"""Giving a user's own convolutions their images with the channels last in memory.

On x86 they are quicker so, and the pooling that follows them several times quicker.
"""

import copy

import torch
from torch import Tensor, nn

from dropsweep.models.hooks import is_altered
from dropsweep.models.layers import is_plain
from dropsweep.models.substitution import is_x86

_ROUNDING = 1e-4  # as a share of the largest output


class ChannelsLastConv2d(nn.Conv2d):
    """`nn.Conv2d`, with the same weights and values. Its outputs have the channels last."""

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim == 4 and is_plain(input):
            input = input.to(memory_format=torch.channels_last)
        return super().forward(input)


def prefer_channels_last(model: nn.Module, inputs: Tensor) -> None:
    """Switch the model's `nn.Conv2d` layers, if that makes no difference to it on these inputs.

    It does to code that relies on the order of memory, such as `x.view(len(x), -1)`. The model has
    to be in eval mode. Its weights, its buffers and torch's random numbers stay as they are.
    """
    convolutions = [module for module in model.modules() if type(module) is nn.Conv2d]
    if not convolutions or not is_x86() or is_altered(model):
        return
    try:
        with torch.random.fork_rng(devices=[]):
            before = model(inputs.clone())
            _switch(convolutions, ChannelsLastConv2d)
            after = model(inputs.clone())
            _train_a_copy(model, inputs.clone())
        is_indifferent = (after - before).abs().max() <= _ROUNDING * before.abs().max()
    except Exception:  # a fault of the model's own will show in its first step
        is_indifferent = False
    if not is_indifferent:
        _switch(convolutions, nn.Conv2d)


def _switch(convolutions: list[nn.Conv2d], kind: type) -> None:
    for convolution in convolutions:
        convolution.__class__ = kind


def _train_a_copy(model: nn.Module, inputs: Tensor) -> None:
    """Both passes, in case either raises in training mode alone."""
    twin = copy.deepcopy(model).train()
    trained = [parameter for parameter in twin.parameters() if parameter.requires_grad]
    torch.autograd.grad(twin(inputs).sum(), trained, allow_unused=True)
