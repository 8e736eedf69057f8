"""Trying a model on one batch, before any time is spent on it."""

import copy
from functools import reduce
from operator import getitem
from typing import Any

import torch
from torch import Tensor

from dropsweep.config.schema import BUILT_IN_MODELS, Config
from dropsweep.config.usercode import source_digest
from dropsweep.core.sites import is_numbered
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.system.redaction import describe_error
from dropsweep.system.seeding import seed_everything
from dropsweep.trainers.builtin.batches import load_splits
from dropsweep.trainers.builtin.building import load_kernels, model_and_data
from dropsweep.trainers.builtin.capacity import trials_in_memory, trials_on_a_gpu
from dropsweep.trainers.builtin.losses import as_outputs, mean_loss
from dropsweep.trainers.device import configure_torch, describe_device, gpus_in_use, select_device
from dropsweep.trainers.interface import Checked

_TRIES = 8  # a rate that drops whole layers may leave one batch untouched
_RESHAPING = ("Squeeze", "Unsqueeze", "View", "Reshape", "Select", "Slice", "Clone", "Alias")


def check_model(
    config: Config, data: PreparedData, searched: list[str], on_device: bool
) -> Checked:
    configure_torch()
    device, is_own = (
        select_device(config.device if on_device else "cpu"),
        config.target not in BUILT_IN_MODELS,
    )
    if device.type == "cpu":
        load_kernels()
    most_at_once = trials_in_memory(config, data, device) if on_device else None
    without = _with_rates(config.model, dict.fromkeys(config.sites, 0.0))
    try:
        is_still_random = _differ(*(_behaviour(without, data, device, seed) for seed in range(2)))
        for site, rate in config.sites.items():
            if is_own and (site in searched or (rate and is_numbered(site))):
                _require_effect(site, without, data, device)
        if device.type == "cuda":
            most_at_once = trials_on_a_gpu(config, data, device) * gpus_in_use(config.device)
    except DropsweepError:
        raise
    except Exception as error:
        raise DropsweepError(
            f"{config.target} fails on a batch of examples of shape {list(data.shape)}: {describe_error(error)}"
            + f"\nIt ran on {device.type}. If it was written for the CPU, use device=cpu."
            * (device.type != "cpu")
        ) from error
    return Checked(
        describe_device(device) if on_device else f"{config.device}, on the launcher's nodes",
        most_at_once,
        source_digest(config.target) if is_own else None,
        is_still_random,
    )


def _with_rates(node: dict[str, Any], rates: dict[str, float]) -> dict[str, Any]:
    node = copy.deepcopy(node)
    for site, rate in rates.items():
        *parents, name = site.split(".")[1:]
        reduce(getitem, parents, node)[name] = rate
    return node


def _differ(first: Tensor, second: Tensor) -> bool:
    """A GPU may add up in another order each time."""
    return first.shape != second.shape or not torch.allclose(
        first, second, rtol=1e-4, atol=1e-7, equal_nan=True
    )


def _require_effect(
    site: str, without: dict[str, Any], data: PreparedData, device: torch.device
) -> None:
    nodes = without, _with_rates(without, {site: 0.5})
    if any(
        _differ(*(_behaviour(node, data, device, seed) for node in nodes)) for seed in range(_TRIES)
    ):
        return
    raise DropsweepError(
        f"{site} does not change how {without['_target_']} trains. Use it in the model, or pin it with {site}=0."
    )


def _behaviour(node: dict[str, Any], data: PreparedData, device: torch.device, seed: int) -> Tensor:
    """The outputs and gradients of one training step, as one vector. `seed` moves the masks, but not the weights."""
    model, data = model_and_data(node, data, 0)
    model.to(device)
    seed_everything(seed)
    split = load_splits(data, device).train
    rows, targets = next(split.batches(16))
    inputs, name, is_regression = split.inputs(rows), type(model).__name__, not data.classes
    with torch.no_grad():
        scored = [model.eval()(inputs.clone()) for _ in range(2)]
    _require_shape(name, scored[0], len(targets), data)
    if not torch.allclose(scored[0], scored[1], equal_nan=True):
        raise DropsweepError(
            f"{name} is random in eval mode, and the gap is measured with dropout off. "
            "Use nn.Dropout, or pass training=self.training to F.dropout."
        )
    raw = model.train()(inputs)
    if not is_regression:
        _require_logits(name, scored[0], raw)
    mean_loss(as_outputs(raw, is_regression), targets).backward()
    gradients = [
        parameter.grad.flatten() for parameter in model.parameters() if parameter.grad is not None
    ]
    return torch.cat([raw.detach().flatten(), *gradients])


def _require_shape(name: str, outputs: Any, n_examples: int, data: PreparedData) -> None:
    shape = list(outputs.shape) if isinstance(outputs, Tensor) else None
    is_one_number = shape in ([n_examples], [n_examples, 1]) and len(data.classes) in (0, 2)
    is_logits = (
        shape
        and data.classes
        and len(shape) == 2
        and shape[0] == n_examples
        and shape[1] >= len(data.classes)
    )
    if not (is_one_number or is_logits):
        wanted = "a logit for each class" if data.classes else "one number for each example"
        raise DropsweepError(
            f"{name} must return {wanted}, here {[n_examples, data.n_outputs]}, "
            f"but gave {type(outputs).__name__ if shape is None else shape}."
        )


def _require_logits(name: str, scored: Tensor, trained: Tensor) -> None:
    step: Any = trained.grad_fn
    while step and step.name().startswith(_RESHAPING):
        step = step.next_functions[0][0]
    sums_to_one = scored.ndim == 2 and bool(
        (scored >= 0).all() and ((scored.sum(1) - 1).abs() < 1e-4).all()
    )
    if sums_to_one or (step and step.name().startswith("Sigmoid")):
        raise DropsweepError(
            f"{name} returns probabilities. The loss applies softmax itself, and twice would flatten what is learned "
            f"and distort the gap. Remove the final {'Softmax' if sums_to_one else 'Sigmoid'}."
        )
