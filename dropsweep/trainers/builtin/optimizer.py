"""Optimizers and schedules, on torch's functional steps.

The `torch.optim` classes would import the compiler stack, a second and 150 MB for every worker.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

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


class ParameterState(NamedTuple):
    """A parameter, and what the optimizer remembers of it."""

    parameter: Tensor
    mean: Tensor  # Adam's running mean of the gradient, or SGD's momentum
    square: Tensor  # Adam's running mean of the squared gradient
    steps: Tensor  # how many Adam has taken on this parameter


class Optimizer:
    """SGD, Adam or AdamW, with a learning rate that follows its schedule over `total_steps`."""

    def __init__(
        self, parameters: Iterable[Tensor], config: OptimizerConfig, total_steps: int
    ) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.config = config
        self.total_steps = total_steps
        self.steps = 0
        self.states = [_initial_state(parameter) for parameter in self.parameters]
        # Fused Adam walks a parameter's memory in step with that of its averages, so it would miss
        # the gaps in a parameter that is a slice.
        self.fused = all(state.mean.stride() == state.parameter.stride() for state in self.states)

    def state_of(self, parameter: Tensor) -> ParameterState:
        for state in self.states:
            if state.parameter is parameter:
                return state
        raise ValueError("The optimizer does not hold this parameter.")

    def next_lrs(self, count: int) -> list[float]:
        """The learning rates of the next `count` steps. The schedule moves on past them."""
        assert self.config.lr is not None
        schedule = SCHEDULES[self.config.schedule]
        steps = range(self.steps, self.steps + count)
        self.steps += count
        return [self.config.lr * schedule(step / self.total_steps) for step in steps]

    def take_steps(self, count: int) -> list[float]:
        """The same as `next_lrs`, for a caller that updates every parameter itself."""
        for state in self.states:
            state.steps.add_(count)
        return self.next_lrs(count)

    @torch.no_grad()
    def step(self, lr: float | Tensor) -> None:
        """Apply the gradients and clear them.

        A tensor for `lr` lets a GPU replay the step at another rate.
        """
        used = []
        gradients = []
        for state in self.states:
            gradient = state.parameter.grad
            if gradient is not None:  # a user's model may leave a parameter unused
                used.append(state)
                gradients.append(gradient)
        # Torch takes a list of each field.
        parameters, means, squares, steps = map(list, zip(*used, strict=True))

        config = self.config
        is_replayed = isinstance(lr, Tensor)
        if isinstance(config, SGDConfig):
            fused = True if is_replayed else None  # None leaves the choice to torch
            sgd(
                params=parameters,
                d_p_list=gradients,
                momentum_buffer_list=means,
                foreach=None,
                fused=fused,
                lr=lr,
                momentum=config.momentum,
                weight_decay=config.weight_decay,
                dampening=0.0,
                nesterov=False,
                maximize=False,
            )
        elif isinstance(config, AdamConfig):
            assert config.beta2 is not None
            adam(
                params=parameters,
                grads=gradients,
                exp_avgs=means,
                exp_avg_sqs=squares,
                max_exp_avg_sqs=[],
                state_steps=steps,
                fused=self.fused,
                capturable=is_replayed,
                lr=lr,
                beta1=config.beta1,
                beta2=config.beta2,
                eps=config.eps,
                weight_decay=config.weight_decay,
                decoupled_weight_decay=config.name == "adamw",
                amsgrad=False,
                maximize=False,
            )
        for parameter in parameters:
            parameter.grad = None


def _initial_state(parameter: Tensor) -> ParameterState:
    return ParameterState(
        parameter,
        mean=torch.zeros_like(parameter),
        square=torch.zeros_like(parameter),
        steps=torch.zeros((), device=parameter.device),
    )
