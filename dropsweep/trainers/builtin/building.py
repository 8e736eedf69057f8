"""From a `model` config to a seeded nn.Module."""

import math
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import nn

from dropsweep.config import usercode
from dropsweep.config.signatures import SUPPLIED, parameters_of
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.models.substitution import substitute_layers
from dropsweep.system.seeding import seed_everything
from dropsweep.system.terminal import show
from dropsweep.trainers.builtin.compilation import compile_kernels

_COMPILING = "Compiling the kernels for this CPU. This happens once, and takes about 15 seconds."
_NOT_AN_ID = -1.5  # a standardised input could have this value, but no token's ID


class ModelAndData(NamedTuple):
    model: nn.Module  # on the CPU
    data: PreparedData  # in the form that the model takes


@cache
def load_kernels() -> None:
    compile_kernels(announce=lambda: show(_COMPILING))


def model_and_data(node: dict[str, Any], data: PreparedData, seed: int) -> ModelAndData:
    model = build_model(node, data.shape, data.n_outputs, seed)
    if data.has_ids and _looks_up_ids(model, data.shape):
        data = replace(data, as_ids=True)
    return ModelAndData(model, data)


def build_model(
    node: dict[str, Any], shape: tuple[int, ...], n_outputs: int, seed: int
) -> nn.Module:
    """The model that the config's `node` describes, for examples of `shape`."""
    # A first import may draw random numbers, so all imports come before the seed is set.
    for target in usercode.targets_in(node):
        usercode.load(target)
    seed_everything(seed)
    factory = usercode.instantiate(node, _partial_=True)  # this builds any nested target
    facts = _facts_wanted_by(factory, shape, n_outputs)
    # Hydra has vetted the target. Calling `factory` itself would also vet the result, and refuse a
    # plain nn.Sequential.
    model = factory.func(*factory.args, **factory.keywords, **facts)
    if not isinstance(model, nn.Module):
        raise DropsweepError(f"{node['_target_']} gave a {type(model).__name__}, not an nn.Module.")
    _create_lazy_weights(model, shape)
    substitute_layers(model)
    return model


def _facts_wanted_by(
    factory: partial[Any], shape: tuple[int, ...], n_outputs: int
) -> dict[str, Any]:
    """The facts of the data that the signature asks for, and that the config does not give."""
    in_features, input_shape, n_classes, num_classes = SUPPLIED["model"]
    offered = {
        in_features: math.prod(shape),
        input_shape: shape,
        n_classes: n_outputs,
        num_classes: n_outputs,
    }
    parameters = parameters_of(factory.func).defaults
    wanted = parameters.keys() - factory.keywords.keys()
    return {name: value for name, value in offered.items() if name in wanted}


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
