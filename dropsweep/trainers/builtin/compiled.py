"""Training and scoring a chain of layers on the compiled network, with no Python or autograd in a step."""

import math
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from dropsweep.config.schema import AdamConfig, SGDConfig
from dropsweep.kernels.blocks import PANEL
from dropsweep.kernels.network import JOB, LAYER, run_batches
from dropsweep.kernels.noise import BERNOULLI, GAUSSIAN, NO_NOISE
from dropsweep.kernels.product import BAND, WORKSPACE
from dropsweep.models.chain import Link, as_chain
from dropsweep.models.dropout import NORMAL_QUANTILES, SEEDS, threshold_and_scale
from dropsweep.trainers.builtin.batches import Split
from dropsweep.trainers.builtin.optimizer import Optimizer

# Python sees Ctrl-C only between calls. This many weights times examples take well under a second.
WORK_A_CALL = 2 * 10**9
_NO_OUTPUTS, _NO_SEEDS, _NO_LRS = (
    np.empty((0, 0), np.float32),
    np.empty((0, 0), np.int64),
    np.empty(0),
)


def _noise(link: Link) -> tuple[int, int, float, int]:
    """The fields of LAYER from `noise` to `quantiles`."""
    threshold, scale = threshold_and_scale(link.p)
    if link.noise == "gaussian" and 0 < link.p < 1:
        return GAUSSIAN, 0, math.sqrt(link.p / (1 - link.p)), NORMAL_QUANTILES.ctypes.data
    return BERNOULLI if link.p else NO_NOISE, threshold, scale, 0


def _rule(optimizer: Optimizer | None) -> tuple[float, ...]:
    """The fields of RULE."""
    config = optimizer and optimizer.config
    if isinstance(config, AdamConfig):
        decays = (
            (0.0, config.weight_decay) if config.name == "adamw" else (config.weight_decay, 0.0)
        )
        return True, *decays, config.beta1, config.beta2, config.eps
    return (
        (False, config.weight_decay, 0, config.momentum, 0, 0)
        if isinstance(config, SGDConfig)
        else (0,) * 6
    )


class CompiledChain:
    """It works on the memory of the model's own parameters, and of the optimizer's averages."""

    def __init__(self, links: list[Link], split: Split) -> None:
        self.links, self.split = links, split
        self.buffers: list[Tensor] = []  # the kernel has only their addresses

    @classmethod
    def of(cls, model: nn.Module, split: Split) -> Self | None:
        """None unless the kernel suits both the model and the data. It checks no bounds itself."""
        features = split.features
        if not (
            features.is_cpu
            and features.is_contiguous()
            and features.dtype in (torch.uint8, torch.float32)
        ):
            return None
        links = as_chain(model, split.shape)
        if links is None or features.shape[1:] != links[0].weight.shape[1:]:
            return None
        width = len(links[-1].weight)
        fits = width == 1 if split.is_regression else split.highest_label < max(width, 2)
        return cls(links, split) if fits else None

    def train(
        self, optimizer: Optimizer, batch_size: int, shuffler: torch.Generator
    ) -> tuple[float, float | None]:
        """One epoch, with the batches and the masks that autograd would get. Returns the mean loss and accuracy."""
        means = self._run(self.split.order(shuffler), batch_size, optimizer, _NO_OUTPUTS)
        torch.autograd.graph.increment_version(optimizer.parameters)
        return means

    def score(self) -> tuple[float, float | None, Tensor]:
        """The mean loss and accuracy, and the model's outputs."""
        outputs = torch.empty(len(self.split), len(self.links[-1].weight), dtype=torch.float32)
        return *self._run(self.split.rows, BAND, None, outputs.numpy()), outputs

    def _run(
        self, order: Tensor, batch_size: int, optimizer: Optimizer | None, outputs: np.ndarray
    ) -> tuple[float, float | None]:
        sizes = self.split.batch_sizes(batch_size)
        job, layers = self._lay_out(max(sizes), optimizer)
        rows, targets = order.contiguous().numpy(), self.split.labels[order].float().numpy()
        bounds, noisy = np.cumsum([0, *sizes], dtype=np.int64), np.flatnonzero(layers["noise"])
        # An update takes about as long as 32 examples, and even the smallest layer as long as 2,000 weights.
        batches_a_call = 1 + WORK_A_CALL // (
            sum(link.weight.numel() + 2000 for link in self.links) * (sizes[0] + 32)
        )
        loss, hits = 0.0, 0
        for start in range(0, len(sizes), batches_a_call):
            part = bounds[start : start + batches_a_call + 1]
            seeds, lrs, taken, count = _NO_SEEDS, _NO_LRS, 0, len(part) - 1
            if optimizer:
                seeds = np.zeros((count, len(layers)), np.int64)
                seeds[:, noisy] = torch.randint(SEEDS, (count, len(noisy))).numpy()
                taken, lrs = optimizer.steps, np.array(optimizer.take_steps(count), np.float64)
            part_loss, part_hits = run_batches(
                job, layers, rows, targets, part, seeds, lrs, taken, outputs
            )
            loss, hits = loss + part_loss, hits + part_hits
        return loss / len(rows), None if self.split.is_regression else hits / len(rows)

    def _floats(self, count: int) -> int:
        self.buffers.append(torch.empty(count + PANEL, dtype=torch.float32))
        return self.buffers[-1].data_ptr()

    def _lay_out(
        self, batch_size: int, optimizer: Optimizer | None
    ) -> tuple[np.ndarray, np.ndarray]:
        def addresses(parameter: Tensor | None) -> tuple[int, ...]:
            if parameter is None:
                return 0, 0, 0
            averages = optimizer.averages(parameter) if optimizer else (parameter, parameter)
            return parameter.data_ptr(), *(average.data_ptr() for average in averages)

        weights = [link.weight for link in self.links]
        widest = batch_size * max(max(weight.shape) for weight in weights)
        slopes = (
            self._floats(widest),
            self._floats(widest),
        )  # a layer needs only its own and the next one's
        layers, inputs = (
            np.empty(len(weights), LAYER),
            self._floats(batch_size * weights[0].shape[1]),
        )
        for depth, link in enumerate(self.links):
            (fan_out, fan_in), parameters = (
                link.weight.shape,
                map(addresses, (link.weight, link.bias)),
            )
            outputs = self._floats(batch_size * fan_out)
            layers[depth] = (
                fan_in,
                fan_out,
                link.relu,
                *_noise(link),
                *parameters,
                inputs,
                outputs,
                slopes[depth % 2],
            )
            inputs = outputs
        features = self.split.features
        data = features.data_ptr(), features.dtype == torch.uint8, self.split.is_regression
        scratch = map(self._floats, (widest // 2, 2 * max(map(Tensor.numel, weights)), WORKSPACE))
        return np.array([(*data, *scratch, _rule(optimizer))], JOB), layers
