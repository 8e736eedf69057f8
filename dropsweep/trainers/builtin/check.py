"""Trying a model on one batch, before any time is spent on it."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from dropsweep.config.code_digests import imports_digest
from dropsweep.config.factory import Factory
from dropsweep.config.overrides import as_overrides
from dropsweep.config.schema import BUILT_IN_MODELS, Config
from dropsweep.config.usercode import source_digest, targets_in
from dropsweep.core.sites import is_numbered
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.system.redaction import describe_error
from dropsweep.system.seeding import seed_everything
from dropsweep.trainers.builtin.batches import load_splits
from dropsweep.trainers.builtin.building import build_model, load_kernels, model_and_data
from dropsweep.trainers.builtin.capacity import trials_in_memory, trials_on_a_gpu
from dropsweep.trainers.builtin.loop import forward_and_backward
from dropsweep.trainers.builtin.outputs import require_logits, require_repeatable, require_shape
from dropsweep.trainers.device import (
    announce_fallback,
    configure_torch,
    describe_device,
    gpus_in_use,
    select_device,
)
from dropsweep.trainers.interface import Checked

_BATCH_SIZE = 16
# A site is tried at this rate, and on several seeds, as a rate that drops whole layers may leave
# one batch untouched.
_TRIED_RATE = 0.5
_TRIED_SEEDS = 8


def check_model(
    config: Config, data: PreparedData, searched: list[str], on_device: bool
) -> Checked:
    """Raise if trials could not run or would mean nothing.

    Unless `on_device`, trials will run on other machines, and the model is tried on this one's CPU.
    """
    configure_torch()
    device = select_device(config.device) if on_device else torch.device("cpu")
    if on_device and config.device == "auto":
        announce_fallback(slot=0)
    if device.type == "cpu":
        load_kernels(config.target)
    most_at_once = trials_in_memory(config, data, device) if on_device else None
    without_dropout = _with_rates(config.model, dict.fromkeys(config.sites, 0.0))
    try:
        is_still_random = _is_random(without_dropout, data, device)
        for site in _sites_to_try(config, searched):
            _require_effect(site, without_dropout, data, device)
        if device.type == "cuda":
            most_at_once = trials_on_a_gpu(config, data, device) * gpus_in_use(config.device)
    except DropsweepError:
        raise
    except Exception as error:
        raise DropsweepError(_describe_failure(error, config, data, device)) from error

    description = f"{config.device}, on the launcher's nodes"
    if on_device:
        description = describe_device(device)
    return Checked(
        device=description,
        most_at_once=most_at_once,
        code=_describe_code(config, data),
        imports=imports_digest(targets_in(config.model)),
        is_still_random=is_still_random,
    )


def _describe_code(config: Config, data: PreparedData) -> str | None:
    """The same code with other facts in its `**kwargs` is another model."""
    if config.target in BUILT_IN_MODELS:
        return None
    digest = source_digest(config.target)
    facts = Factory(config.model, data.shape, data.n_outputs).keyword_facts()
    if not facts:
        return digest
    return f"{digest} given {' '.join(as_overrides(facts))}"


def _describe_failure(
    error: Exception, config: Config, data: PreparedData, device: torch.device
) -> str:
    message = (
        f"{config.target} fails on a batch of examples of shape {list(data.shape)}: "
        f"{describe_error(error)}"
    )
    n_channels = _channels_taken(config, data)
    if n_channels not in (None, data.shape[0]):
        message += (
            f"\nIts first convolution takes {n_channels} channel(s), and the images have "
            f"{data.shape[0]}. Convert the images, or use a model that takes in_chans or "
            "in_channels."
        )
    elif device.type != "cpu":
        message += f"\nIt ran on {device.type}. If it was written for the CPU, use device=cpu."
    return message


def _channels_taken(config: Config, data: PreparedData) -> int | None:
    """By the model's first 2D convolution. None if it has none, or the data has no images."""
    if len(data.shape) != 3:
        return None
    try:
        model = build_model(config.model, data.shape, data.n_outputs, seed=0)
    except Exception:
        return None  # the failure that is being described
    convolutions = (layer for layer in model.modules() if isinstance(layer, nn.Conv2d))
    return next((layer.in_channels for layer in convolutions), None)


def _sites_to_try(config: Config, searched: list[str]) -> list[str]:
    """The sites that have to make a difference. Those of our own models are known to."""
    if config.target in BUILT_IN_MODELS:
        return []
    sites = []
    for site, rate in config.sites.items():
        if site in searched or (rate and is_numbered(site)):
            sites.append(site)
    return sites


def _with_rates(node: dict[str, Any], rates: dict[str, float]) -> dict[str, Any]:
    """A copy of the config's `model` node, with new rates for keys such as `model.head.dropout`."""
    node = copy.deepcopy(node)
    for site, rate in rates.items():
        _root, *parents, name = site.split(".")
        holder = node
        for parent in parents:
            holder = holder[_subscript(holder, parent)]
        holder[_subscript(holder, name)] = rate
    return node


def _subscript(holder: Any, part: str) -> Any:
    """A part of a key is text, but an index or a dict's key may be a number."""
    return part if isinstance(holder, dict) and part in holder else int(part)


def _is_random(node: dict[str, Any], data: PreparedData, device: torch.device) -> bool:
    """Whether a training step from the same weights depends on the seed."""
    first = _behaviour(node, data, device, seed=0)
    second = _behaviour(node, data, device, seed=1)
    return _differ(first, second)


def _require_effect(
    site: str, without_dropout: dict[str, Any], data: PreparedData, device: torch.device
) -> None:
    with_site = _with_rates(without_dropout, {site: _TRIED_RATE})
    for seed in range(_TRIED_SEEDS):
        plain = _behaviour(without_dropout, data, device, seed)
        dropped = _behaviour(with_site, data, device, seed)
        if _differ(plain, dropped):
            return
    raise DropsweepError(
        f"{site} does not change how {without_dropout['_target_']} trains. "
        f"Use it in the model, or pin it with {site}=0."
    )


def _differ(first: Tensor, second: Tensor) -> bool:
    if first.shape != second.shape:
        return True
    # A GPU may add up in another order each time, so the last digits mean nothing.
    return not torch.allclose(first, second, rtol=1e-4, atol=1e-7, equal_nan=True)


def _behaviour(node: dict[str, Any], data: PreparedData, device: torch.device, seed: int) -> Tensor:
    """The outputs and gradients of one training step, as one vector. Raises on unfit outputs.

    `seed` moves the masks, but not the weights.
    """
    model, data = model_and_data(node, data, seed=0)
    model.to(device)
    seed_everything(seed)
    split = load_splits(data, device).train
    rows, _ = next(split.batches(_BATCH_SIZE))
    name = type(model).__name__

    model.eval()
    with torch.no_grad():
        # Each call gets inputs of its own, as a model may overwrite them.
        scored = model(split.inputs(rows))
        scored_again = model(split.inputs(rows))
    require_shape(name, scored, len(rows), data)
    require_repeatable(name, scored, scored_again)

    model.train()
    trained = forward_and_backward(model, split, rows)
    if not split.is_regression:
        require_logits(name, scored, trained)
    parts = [trained.detach().flatten()]
    for parameter in model.parameters():
        if parameter.grad is not None:
            parts.append(parameter.grad.flatten())
    return torch.cat(parts)
