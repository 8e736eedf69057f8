"""Building a trial's model, and trying it out before any time is spent on it."""

import inspect
import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dropsweep.config.schema import Config, MLPConfig
from dropsweep.data.prepared import PreparedData
from dropsweep.errors import DropsweepError
from dropsweep.jobs.invocation import NO_DROPOUT, model_node, with_rates
from dropsweep.jobs.job import describe_error
from dropsweep.jobs.usercode import instantiate, source_digest
from dropsweep.models.stand_ins import use_stand_ins
from dropsweep.seeding import seed_everything
from dropsweep.training.batches import load_splits
from dropsweep.training.device import configure_torch, describe_device, select_device

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Preflight:
    device: str
    gpus: int  # that the sweep will use
    source: str | None  # a hash of the file that defines a user's model


def build_model(config: Config, data: PreparedData) -> nn.Module:
    """A model on the CPU, seeded. It is told those facts of the data that its signature asks for."""
    factory = instantiate(model_node(config), _partial_=True)
    offered = {
        "in_features": math.prod(data.shape),
        "input_shape": data.shape,
        "n_classes": len(data.classes),
        "num_classes": len(data.classes),
    }
    wanted = inspect.signature(factory.func).parameters.keys() - factory.keywords.keys()
    seed_everything(config.seed)
    # Hydra has vetted the target. Its wrapper would also vet the result, and refuse a plain nn.Sequential.
    model = factory.func(
        *factory.args, **factory.keywords, **{name: value for name, value in offered.items() if name in wanted}
    )
    if not isinstance(model, nn.Module):
        raise DropsweepError(f"{model_node(config)['_target_']} gave a {type(model).__name__}, not an nn.Module.")
    if any(map(nn.parameter.is_lazy, model.parameters())):
        with torch.no_grad():
            model.eval()(torch.zeros(2, *data.shape))
    use_stand_ins(model)
    return model


def preflight(config: Config, data: PreparedData, used_rates: list[str], check_device: bool = True) -> Preflight:
    """Raise if the device is absent, the model does not fit the data, or one of `used_rates` does nothing."""
    configure_torch()
    device = select_device(config.device) if check_device else None
    target, own = model_node(config)["_target_"], not isinstance(config.model, MLPConfig)
    try:
        if own:
            _try_rates(config, data, used_rates)
        else:
            _behaviour(config, data)
    except DropsweepError:
        raise
    except Exception as error:
        raise DropsweepError(
            f"{target} fails on a batch of examples of shape {list(data.shape)}: {describe_error(error)}"
        ) from error
    gpus = 0 if device is None or device.type != "cuda" else 1 if ":" in config.device else torch.cuda.device_count()
    description = describe_device(device) if device else f"{config.device}, on the launcher's nodes"
    return Preflight(description, gpus, source_digest(target) if own else None)


def _behaviour(config: Config, data: PreparedData) -> Tensor:
    """The outputs and gradients of one training step, as one vector."""
    model = build_model(config, data)
    inputs, labels = next(load_splits(data, _CPU).train.batches(16))
    with torch.no_grad():
        scores = [model.eval()(inputs.clone()) for _ in range(2)]
    name, expected = type(model).__name__, (len(labels), len(data.classes))
    if not isinstance(scores[0], Tensor) or scores[0].ndim != 2 or scores[0].shape[1] < expected[1]:
        found = list(scores[0].shape) if isinstance(scores[0], Tensor) else type(scores[0]).__name__
        raise DropsweepError(f"{name} must return a logit for each class, here {list(expected)}, but gave {found}.")
    if not torch.allclose(scores[0], scores[1], equal_nan=True):
        raise DropsweepError(
            f"{name} is random in eval mode, and the gap is measured with dropout off. "
            "Use nn.Dropout, or pass training=self.training to F.dropout."
        )
    logits = model.train()(inputs)
    F.cross_entropy(logits, labels).backward()
    gradients = [parameter.grad.flatten() for parameter in model.parameters() if parameter.grad is not None]
    return torch.cat([logits.detach().flatten(), *gradients])


def _try_rates(config: Config, data: PreparedData, used_rates: list[str]) -> None:
    without = with_rates(config, NO_DROPOUT)
    plain = _behaviour(without, data)
    for rate in used_rates:
        if torch.equal(plain, _behaviour(with_rates(without, {rate: 0.5}), data)):
            raise DropsweepError(
                f"model.{rate} does not change how {config.model['_target_']} trains. "
                f"Use it in the model, or pin it with model.{rate}=0."
            )
