"""A chain of layers in the form that the compiled network reads: records of sizes and addresses."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from dropsweep.config.schema import AdamConfig, SGDConfig
from dropsweep.kernels.blocks import PANEL
from dropsweep.kernels.network import JOB, LAYER
from dropsweep.kernels.noise import BERNOULLI, GAUSSIAN, NO_NOISE
from dropsweep.kernels.product import WORKSPACE
from dropsweep.kernels.updates import PARAMETER, RULE
from dropsweep.models.chain import Link
from dropsweep.models.dropout import NORMAL_QUANTILES, gaussian_deviation, threshold_and_scale
from dropsweep.trainers.builtin.batches import Split
from dropsweep.trainers.builtin.optimizer import Optimizer

_DRAWS_A_FLOAT = 2  # a draw has 16 bits


class ChainWorkspace:
    """The `jobs` and `layers` that `run_batches` takes, and the scratch memory that they point to.

    The records hold only addresses, so this object has to outlive the kernel's call. They point to
    the model's own parameters and to the optimizer's averages. Scoring needs no optimizer.
    """

    def __init__(
        self, links: list[Link], split: Split, batch_size: int, optimizer: Optimizer | None
    ) -> None:
        self._links = links
        self._batch_size = batch_size
        self._optimizer = optimizer
        self._buffers: list[Tensor] = []
        # The most values that any layer takes or gives for a batch.
        self._most_values = batch_size * max(max(link.weight.shape) for link in links)
        self.layers = self._layer_records()
        self.jobs = np.array([self._job_record(split)], JOB)

    def serves(self, batch_size: int, optimizer: Optimizer | None) -> bool:
        return batch_size == self._batch_size and optimizer is self._optimizer

    def _layer_records(self) -> np.ndarray:
        # A layer needs only its own slopes and the next layer's, so two buffers take turns.
        slopes = [self._allocate(self._most_values) for _ in range(2)]
        inputs = self._allocate(self._batch_size * self._links[0].fan_in)
        records = np.empty(len(self._links), LAYER)
        for depth, link in enumerate(self._links):
            outputs = self._allocate(self._batch_size * link.fan_out)
            noise = _noise_fields(link)
            records[depth] = _record(
                LAYER,
                fan_in=link.fan_in,
                fan_out=link.fan_out,
                relu=link.relu,
                noise=noise.kind,
                threshold=noise.threshold,
                scale=noise.scale,
                quantiles=noise.quantiles,
                weight=self._parameter_record(link.weight),
                bias=self._parameter_record(link.bias),
                inputs=inputs,
                outputs=outputs,
                slopes=slopes[depth % 2],
            )
            inputs = outputs
        return records

    def _job_record(self, split: Split) -> tuple[Any, ...]:
        most_weights = max(link.weight.numel() for link in self._links)
        draws = self._allocate(self._most_values // _DRAWS_A_FLOAT)
        gradient = self._allocate(2 * most_weights)  # room for it and for its transpose
        return _record(
            JOB,
            features=split.features.data_ptr(),
            has_pixels=split.features.dtype == torch.uint8,
            is_regression=split.is_regression,
            draws=draws,
            gradient=gradient,
            workspace=self._allocate(WORKSPACE),
            rule=_rule_record(self._optimizer),
        )

    def _parameter_record(self, parameter: Tensor | None) -> tuple[Any, ...]:
        if parameter is None:
            return _record(PARAMETER, values=0, means=0, squares=0)
        values = parameter.data_ptr()
        if self._optimizer is None:  # nothing will read the averages
            return _record(PARAMETER, values=values, means=values, squares=values)
        state = self._optimizer.state_of(parameter)
        return _record(
            PARAMETER, values=values, means=state.mean.data_ptr(), squares=state.square.data_ptr()
        )

    def _allocate(self, n_floats: int) -> int:
        """The address of a new buffer. It is padded, as the kernels may go a panel past the end."""
        buffer = torch.empty(n_floats + PANEL, dtype=torch.float32)
        self._buffers.append(buffer)
        return buffer.data_ptr()


class _NoiseFields(NamedTuple):
    """The part of `LAYER` that describes its noise."""

    kind: int
    threshold: int
    scale: float
    quantiles: int


def _noise_fields(link: Link) -> _NoiseFields:
    if link.noise == "gaussian" and 0 < link.p < 1:
        deviation = gaussian_deviation(link.p)
        quantiles = NORMAL_QUANTILES.ctypes.data
        return _NoiseFields(GAUSSIAN, threshold=0, scale=deviation, quantiles=quantiles)
    kind = BERNOULLI if link.p else NO_NOISE
    threshold, scale = threshold_and_scale(link.p)
    return _NoiseFields(kind, threshold, scale, quantiles=0)


def _rule_record(optimizer: Optimizer | None) -> tuple[Any, ...]:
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
    return _record(RULE, **rule)


def _record(dtype: np.dtype, **fields: Any) -> tuple[Any, ...]:
    """The fields in the order of `dtype`, which is how NumPy takes a record."""
    assert dtype.names
    return tuple([fields[name] for name in dtype.names])
