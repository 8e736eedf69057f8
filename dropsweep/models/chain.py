"""Recognising a model that is nothing but a chain of linear layers, ReLU and dropout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from dropsweep.models.dropout import Dropout
from dropsweep.models.hooks import is_altered
from dropsweep.models.layers import HiddenLayer, Linear, is_plain
from dropsweep.models.mlp import MLP
from dropsweep.models.substitution import QuickDropout

# Types are matched exactly in this file, as a subclass may have a forward pass of its own.
_DROPOUT_TYPES = (Dropout, QuickDropout, nn.Dropout)
_LINEAR_TYPES = (HiddenLayer, Linear, nn.Linear)

# These stand for the operations that our own models do without a module.
_RELU = nn.ReLU()
_FLATTEN = nn.Flatten()


@dataclass
class Link:
    """A linear layer. Its inputs first pass through ReLU if `relu`, then `noise` at rate `p`."""

    weight: Tensor
    bias: Tensor | None
    relu: bool
    p: float
    noise: str

    @property
    def fan_in(self) -> int:
        return self.weight.shape[1]

    @property
    def fan_out(self) -> int:
        return self.weight.shape[0]


def as_chain(model: nn.Module, shape: tuple[int, ...]) -> list[Link] | None:
    """The model's links, for examples of `shape`.

    Returns None if running the links could differ from calling the model.
    """
    links = _links(_steps(model), shape)
    if not links or is_altered(model):
        return None
    if not are_trainable_in_place(links):
        return None
    return links


def are_trainable_in_place(layers: Sequence[Any]) -> bool:
    """Whether the kernels may update the `weight` and any `bias` of each, as flat memory."""
    tensors = [layer.weight for layer in layers]
    tensors += [layer.bias for layer in layers if layer.bias is not None]
    if not is_plain(*tensors):
        return False
    return all(map(_can_be_trained_in_place, tensors)) and not _share_memory(tensors)


def _steps(module: nn.Module) -> list[nn.Module]:
    """What a module does, in order."""
    if type(module) is nn.Identity:
        return []
    if type(module) is HiddenLayer:
        return [module, _RELU, module.dropout]
    if type(module) is MLP:
        parts = [_FLATTEN, module.input_dropout, *module.hidden, module.output]
    elif type(module) is nn.Sequential:
        parts = list(module)
    else:
        return [module]
    steps = []
    for part in parts:
        steps += _steps(part)
    return steps


def _links(steps: list[Any], shape: tuple[int, ...]) -> list[Link] | None:
    """Group each linear layer with the steps before it. None if a step has no place in a link."""
    links: list[Link] = []
    # What has been done since the last linear layer.
    relu = False
    p = 0.0
    noise = "bernoulli"
    for step in steps:
        if _flattens_each_example(step):
            shape = (math.prod(shape),)
        elif type(step) is nn.ReLU:
            # A link applies ReLU before its noise. Only a mask gives the same either way round.
            if p and noise != "bernoulli":
                return None
            relu = True
        elif type(step) in _DROPOUT_TYPES:
            if not step.p:
                continue
            if p:  # a link has room for one rate
                return None
            p = step.p
            noise = getattr(step, "noise", "bernoulli")
        elif type(step) in _LINEAR_TYPES:
            link = Link(weight=step.weight, bias=step.bias, relu=relu, p=p, noise=noise)
            if not _takes_inputs_of(shape, link):
                return None
            links.append(link)
            shape = (link.fan_out,)
            relu = False
            p = 0.0
        else:
            return None
    if relu or p:  # no linear layer follows them
        return None
    return links


def _flattens_each_example(step: nn.Module) -> bool:
    return type(step) is nn.Flatten and step.start_dim == 1 and step.end_dim == -1


def _takes_inputs_of(shape: tuple[int, ...], link: Link) -> bool:
    if link.weight.ndim != 2 or shape != (link.fan_in,):
        return False
    return link.bias is None or link.bias.shape == (link.fan_out,)


def _can_be_trained_in_place(tensor: Tensor) -> bool:
    if not isinstance(tensor, nn.Parameter) or not tensor.requires_grad:
        return False
    if tensor.grad is not None:  # autograd would add to this gradient
        return False
    is_filters = tensor.ndim == 4
    layout = torch.channels_last if is_filters else torch.contiguous_format
    return tensor.is_contiguous(memory_format=layout) and tensor.numel() > 0


def _share_memory(tensors: list[Tensor]) -> bool:
    addresses = {tensor.untyped_storage().data_ptr() for tensor in tensors}
    return len(addresses) < len(tensors)
