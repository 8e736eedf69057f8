"""From a `model` config to a seeded nn.Module."""

import math
from dataclasses import replace
from functools import cache
from typing import Any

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


@cache
def load_kernels() -> None:
    compile_kernels(
        lambda: show(
            "Compiling the kernels for this CPU. This happens once, and takes about 15 seconds."
        )
    )


def build_model(
    node: dict[str, Any], shape: tuple[int, ...], n_outputs: int, seed: int
) -> nn.Module:
    """It is told those facts of the data that its signature asks for."""
    for target in usercode.targets_in(node):
        usercode.load(target)  # a first import may draw random numbers
    seed_everything(seed)
    factory = usercode.instantiate(node, _partial_=True)  # this builds any nested target
    offered = dict(
        zip(SUPPLIED["model"], (math.prod(shape), shape, n_outputs, n_outputs), strict=True)
    )
    wanted = parameters_of(factory.func)[0].keys() - factory.keywords.keys()
    # Hydra has vetted the target. Its wrapper would also vet the result, and refuse a plain nn.Sequential.
    model = factory.func(
        *factory.args,
        **factory.keywords,
        **{name: value for name, value in offered.items() if name in wanted},
    )
    if not isinstance(model, nn.Module):
        raise DropsweepError(f"{node['_target_']} gave a {type(model).__name__}, not an nn.Module.")
    if any(map(nn.parameter.is_lazy, model.parameters())):
        with torch.no_grad():
            model.eval()(
                torch.zeros(2, *shape, dtype=torch.int64 if _looks_up_ids(model, shape) else None)
            )
    substitute_layers(model)
    return model


def _looks_up_ids(model: nn.Module, shape: tuple[int, ...]) -> bool:
    """An Embedding may also hold positions or classes, so what counts is that standardised inputs do not pass."""
    if not any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in model.modules()):
        return False
    try:
        with torch.no_grad():
            model.eval()(torch.full((2, *shape), -1.5))
    except (RuntimeError, IndexError):
        return True
    return False


def model_and_data(
    node: dict[str, Any], data: PreparedData, seed: int
) -> tuple[nn.Module, PreparedData]:
    """The model on the CPU, and the data in the form that it takes."""
    model = build_model(node, data.shape, data.n_outputs, seed)
    return model, replace(data, as_ids=True) if data.has_ids and _looks_up_ids(
        model, data.shape
    ) else data
