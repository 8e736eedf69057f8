"""Optimizers and schedules, on torch's functional steps.

The `torch.optim` classes would import the compiler stack, a second and 150 MB for every worker.
"""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from dropsweep.config.schema import AdamConfig, OptimizerConfig, SGDConfig

# The share of the learning rate that is left, by the share of steps taken.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "linear": lambda done: 1 - done,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
}


class Optimizer:
    def __init__(
        self, parameters: Iterable[Tensor], config: OptimizerConfig, total_steps: int
    ) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.config, self.total_steps, self.steps = config, total_steps, 0
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.counts = [torch.zeros((), device=parameter.device) for parameter in self.parameters]
        # Fused Adam walks a parameter's memory in step with its averages', so it would miss the gaps in a slice.
        self.fused = all(
            mean.stride() == parameter.stride()
            for mean, parameter in zip(self.means, self.parameters, strict=True)
        )

    def averages(self, parameter: Tensor) -> tuple[Tensor, Tensor]:
        index = [id(each) for each in self.parameters].index(id(parameter))
        return self.means[index], self.squares[index]

    def take_steps(self, count: int) -> list[float]:
        """The learning rates of the next steps, for a caller that updates every parameter itself."""
        for steps in self.counts:
            steps += count
        return self.next_lrs(count)

    def next_lrs(self, count: int) -> list[float]:
        lr, schedule, start = self.config.lr, SCHEDULES[self.config.schedule], self.steps
        self.steps += count
        return [lr * schedule(step / self.total_steps) for step in range(start, self.steps)]

    @torch.no_grad()
    def step(self, lr: float | Tensor) -> None:
        """Apply the gradients and clear them. A tensor for `lr` lets a GPU replay the step at another rate."""
        config, is_replayed = self.config, isinstance(lr, Tensor)
        # A user's model may leave a parameter unused.
        slots = zip(self.parameters, self.means, self.squares, self.counts, strict=True)
        live = [
            (parameter.grad, parameter, *state)
            for parameter, *state in slots
            if parameter.grad is not None
        ]
        gradients, parameters, means, squares, counts = map(list, zip(*live, strict=True))
        if isinstance(config, SGDConfig):
            sgd(
                parameters, gradients, means, foreach=None, fused=is_replayed or None, lr=lr, momentum=config.momentum,
                weight_decay=config.weight_decay, dampening=0.0, nesterov=False, maximize=False,
            )  # fmt: skip
        elif isinstance(config, AdamConfig):
            adam(
                parameters, gradients, means, squares, [], counts, fused=self.fused, capturable=is_replayed, lr=lr,
                beta1=config.beta1, beta2=config.beta2, eps=config.eps, weight_decay=config.weight_decay,
                decoupled_weight_decay=config.name == "adamw", amsgrad=False, maximize=False,
            )  # fmt: skip
        for parameter in parameters:
            parameter.grad = None
