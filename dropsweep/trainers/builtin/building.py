"""From a `model` config to a seeded nn.Module."""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import nn

from dropsweep.config import usercode
from dropsweep.config.dropout_layers import LAYERS_ENTRY, set_layer_rates
from dropsweep.config.factory import Factory
from dropsweep.config.schema import BUILT_IN_MODELS
from dropsweep.data.prepared import PreparedData
from dropsweep.kernels.stem import STEM_ENTRIES
from dropsweep.models.substitution import substitute_layers
from dropsweep.system.seeding import seed_everything
from dropsweep.system.terminal import show
from dropsweep.trainers.builtin.compilation import compile_kernels

_COMPILING = "Compiling the kernels for this CPU. This happens once, and takes about 15 seconds."
_COMPILING_STEM = "Compiling the convolutions for this CPU. This too happens only once."
_NOT_AN_ID = -1.5  # a standardised input could have this value, but no token's ID


class ModelAndData(NamedTuple):
    model: nn.Module  # on the CPU
    data: PreparedData  # in the form that the model takes


@cache
def load_kernels(target: str) -> None:
    """Those that the model of this dotted name will need."""
    compile_kernels(announce=lambda: show(_COMPILING))
    if BUILT_IN_MODELS.get(target) == "cnn":
        compile_kernels(announce=lambda: show(_COMPILING_STEM), entries=STEM_ENTRIES)


def model_and_data(node: dict[str, Any], data: PreparedData, seed: int) -> ModelAndData:
    model = build_model(node, data.shape, data.n_outputs, seed)
    if data.has_ids and _looks_up_ids(model, data.shape):
        data = replace(data, as_ids=True)
    return ModelAndData(model, data)


def build_model(
    node: dict[str, Any], shape: tuple[int, ...], n_outputs: int, seed: int
) -> nn.Module:
    """The model that the config's `node` describes, for examples of `shape`."""
    factory = Factory(node, shape, n_outputs)
    return _built(factory, factory.keyword_facts(), seed)


def model_with_weights(
    node: dict[str, Any], shape: tuple[int, ...], n_outputs: int, weights: dict[str, Any]
) -> nn.Module:
    """Raises if the weights do not fit."""
    factory = Factory(node, shape, n_outputs)
    model = _built(factory, factory.keyword_facts(), seed=0)
    if factory.keyword_facts() and _sizes_of(model.state_dict()) != _sizes_of(weights):
        # They may be of 0.3.0 or earlier, which passed no facts through `**kwargs`.
        model = _built(factory, {}, seed=0)
    model.load_state_dict(weights)
    return model


def _sizes_of(weights: dict[str, Any]) -> dict[str, torch.Size]:
    return {name: each.shape for name, each in weights.items() if isinstance(each, torch.Tensor)}


def _built(factory: Factory, keyword_facts: dict[str, int], seed: int) -> nn.Module:
    # A first import may draw random numbers, so all imports come before the seed is set.
    for target in usercode.targets_in(factory.node):
        usercode.load(target)
    seed_everything(seed)
    model = factory.call(keyword_facts)
    set_layer_rates(model, factory.node.get(LAYERS_ENTRY, {}))
    _create_lazy_weights(model, factory.shape)
    substitute_layers(model)
    return model


def _create_lazy_weights(model: nn.Module, shape: tuple[int, ...]) -> None:
    """A layer such as `nn.LazyLinear` has no weights until it has seen a batch."""
    if not any(map(nn.parameter.is_lazy, model.parameters())):
        return
    model.eval()
    dtype = torch.int64 if _looks_up_ids(model, shape) else None
    with torch.no_grad():
        model(torch.zeros(2, *shape, dtype=dtype))


def _looks_up_ids(model: nn.Module, shape: tuple[int, ...]) -> bool:
    """Whether the model takes token IDs rather than standardised numbers.

    An Embedding may also hold positions or classes, so what counts is that such numbers fail.
    """
    if not any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in model.modules()):
        return False
    model.eval()
    try:
        with torch.no_grad():
            model(torch.full((2, *shape), _NOT_AN_ID))
    except (RuntimeError, IndexError):
        return True
    return False
