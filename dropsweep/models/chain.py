"""Recognising a model that is nothing but a chain of linear layers, ReLU and dropout."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from dropsweep.models.dropout import Dropout
from dropsweep.models.hooks import is_altered
from dropsweep.models.layers import HiddenLayer, Linear, is_plain
from dropsweep.models.mlp import MLP
from dropsweep.models.substitution import QuickDropout


@dataclass
class Link:
    """A linear layer, and what is done to its inputs first: ReLU if `relu`, then `noise` at rate `p`."""

    weight: Tensor
    bias: Tensor | None
    relu: bool
    p: float
    noise: str


_RELU, _FLATTEN = nn.ReLU(), nn.Flatten()


def _steps(module: nn.Module) -> list[nn.Module]:
    """What a module does, in order. Types are matched exactly, as a subclass may have a forward pass of its own."""
    if type(module) is MLP:
        return [
            _FLATTEN,
            *(
                step
                for part in (module.input_dropout, *module.hidden, module.output)
                for step in _steps(part)
            ),
        ]
    if type(module) is HiddenLayer:
        return [module, _RELU, module.dropout]
    if type(module) is nn.Sequential:
        return [step for part in module for step in _steps(part)]
    return [] if type(module) is nn.Identity else [module]


def _links(steps: list[Any], shape: tuple[int, ...]) -> list[Link] | None:
    links: list[Link] = []
    relu, p, noise = False, 0.0, "bernoulli"
    for step in steps:
        if type(step) is nn.Flatten and (step.start_dim, step.end_dim) == (1, -1):
            shape = (torch.Size(shape).numel(),)
        elif type(step) is nn.ReLU and (not p or noise == "bernoulli"):  # a mask and ReLU commute
            relu = True
        elif type(step) in (Dropout, QuickDropout, nn.Dropout) and not (p and step.p):
            p, noise = (step.p, getattr(step, "noise", "bernoulli")) if step.p else (p, noise)
        elif type(step) in (HiddenLayer, Linear, nn.Linear):
            weight, bias = step.weight, step.bias
            if (
                weight.shape[1:] != shape
                or weight.ndim != 2
                or (bias is not None and bias.shape != weight.shape[:1])
            ):
                return None
            links.append(Link(weight, bias, relu, p, noise))
            relu, p, shape = False, 0.0, (len(weight),)
        else:
            return None
    return None if relu or p else links


def as_chain(model: nn.Module, shape: tuple[int, ...]) -> list[Link] | None:
    """The model's links for examples of `shape`, or None if running them could differ from calling the model."""
    links = _links(_steps(model), shape)
    if not links or is_altered(model):
        return None
    tensors = [
        tensor for link in links for tensor in (link.weight, link.bias) if tensor is not None
    ]
    ordinary = is_plain(*tensors) and all(
        isinstance(tensor, nn.Parameter)
        and tensor.requires_grad
        and tensor.grad is None
        and tensor.is_contiguous()
        and tensor.numel()
        for tensor in tensors
    )
    return (
        links
        if ordinary
        and len({tensor.untyped_storage().data_ptr() for tensor in tensors}) == len(tensors)
        else None
    )
