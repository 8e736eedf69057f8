"""The parts from which a workspace makes the records that the kernels read."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from dropsweep.config.schema import AdamConfig, SGDConfig
from dropsweep.kernels.blocks import PANEL
from dropsweep.kernels.noise import BERNOULLI, GAUSSIAN, NO_NOISE
from dropsweep.kernels.updates import PARAMETER, RULE
from dropsweep.models.dropout import NORMAL_QUANTILES, gaussian_deviation, threshold_and_scale
from dropsweep.trainers.builtin.optimizer import Optimizer

Record = tuple[Any, ...]


class Scratch:
    """Memory that lasts as long as this object.

    Each buffer is padded, as the kernels may go a panel past the end.
    """

    def __init__(self) -> None:
        self._buffers: list[Tensor] = []

    def empty(self, count: int, dtype: torch.dtype = torch.float32) -> int:
        """The address of a new buffer."""
        return self._kept(torch.empty(count + PANEL, dtype=dtype))

    def zeros(self, count: int, dtype: torch.dtype = torch.float32) -> int:
        return self._kept(torch.zeros(count + PANEL, dtype=dtype))

    def _kept(self, buffer: Tensor) -> int:
        self._buffers.append(buffer)
        return buffer.data_ptr()


def record(dtype: np.dtype, **fields: Any) -> Record:
    """The fields in the order of `dtype`, which is how NumPy takes a record."""
    assert dtype.names
    return tuple([fields[name] for name in dtype.names])


def parameter_record(parameter: Tensor | None, optimizer: Optimizer | None) -> Record:
    if parameter is None:
        return record(PARAMETER, values=0, means=0, squares=0)
    values = parameter.data_ptr()
    if optimizer is None:  # nothing will read the averages
        return record(PARAMETER, values=values, means=values, squares=values)
    state = optimizer.state_of(parameter)
    return record(
        PARAMETER, values=values, means=state.mean.data_ptr(), squares=state.square.data_ptr()
    )


def noise_fields(p: float, noise: str) -> dict[str, float]:
    """The values of `NOISE_FIELDS`, as keywords for `record`."""
    if noise == "gaussian" and 0 < p < 1:
        deviation = gaussian_deviation(p)
        quantiles = NORMAL_QUANTILES.ctypes.data
        return {"noise": GAUSSIAN, "threshold": 0, "scale": deviation, "quantiles": quantiles}
    kind = BERNOULLI if p else NO_NOISE
    threshold, scale = threshold_and_scale(p)
    return {"noise": kind, "threshold": threshold, "scale": scale, "quantiles": 0}


def rule_record(optimizer: Optimizer | None) -> Record:
    rule = {"is_adam": False, "decay": 0.0, "shrink": 0.0, "beta1": 0.0, "beta2": 0.0, "eps": 0.0}
    config = optimizer.config if optimizer else None
    if isinstance(config, SGDConfig):
        rule.update(decay=config.weight_decay, beta1=config.momentum)
    elif isinstance(config, AdamConfig):
        assert config.beta2 is not None
        rule.update(is_adam=True, beta1=config.beta1, beta2=config.beta2, eps=config.eps)
        if config.name == "adamw":
            rule.update(shrink=config.weight_decay)
        else:
            rule.update(decay=config.weight_decay)
    return record(RULE, **rule)
