"""Linear layers that run on our kernels on the CPU and on plain torch operations anywhere else."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dropsweep.kernels.product import product
from dropsweep.models.dropout import Dropout

_NO_BIAS = np.empty(0, np.float32)


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return torch.from_numpy(product(inputs.numpy(), False, weight.numpy(), True, bias.numpy()))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        if torch.is_grad_enabled():  # this gradient is to be differentiated in turn
            return upstream @ weight, upstream.T @ inputs, upstream.sum(0)
        slopes, below = upstream.contiguous().numpy(), None
        if ctx.needs_input_grad[0]:
            below = torch.from_numpy(product(slopes, False, weight.numpy(), False, _NO_BIAS))
        return (
            below,
            torch.from_numpy(product(slopes, True, inputs.numpy(), False, _NO_BIAS)),
            upstream.sum(0),
        )


def is_plain(*tensors: Tensor) -> bool:
    """Whether these are ordinary CPU floats, with none of torch's compilers or transforms looking on."""
    # Torch has no public test for a transform, and refuses `_Kernel` under one even on tensors that it has not wrapped.
    if (
        torch.compiler.is_compiling()
        or torch.is_autocast_enabled("cpu")
        or torch._C._are_functorch_transforms_active()
    ):
        return False
    return all(
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.is_cpu
        and tensor.dtype == torch.float32
        and tensor.layout == torch.strided
        and not tensor.is_nested
        for tensor in tensors
    )


def _suits_kernel(inputs: Tensor, weight: Tensor, bias: Tensor) -> bool:
    """The kernels check no bounds, so shapes that do not fit are left for torch to explain."""
    return (
        is_plain(inputs, weight, bias)
        and weight.shape == bias.shape + inputs.shape[-1:]
        and 0 not in (*inputs.shape, len(weight))
    )


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        bias = weight.new_zeros(len(weight)) if self.bias is None else self.bias
        if not _suits_kernel(input, weight, bias):
            return super().forward(input)
        rows = input if input.ndim == 2 else input.reshape(-1, input.shape[-1])
        outputs = _Kernel.apply(rows.contiguous(), weight.contiguous(), bias.contiguous())
        return outputs if input.ndim == 2 else outputs.view(*input.shape[:-1], -1)


class HiddenLayer(Linear):
    """Linear, ReLU, dropout."""

    def __init__(self, inputs: int, outputs: int, p: float, noise: str) -> None:
        super().__init__(inputs, outputs)
        self.dropout = Dropout(p, noise)

    def forward(self, input: Tensor) -> Tensor:
        return self.dropout(F.relu(super().forward(input)))


def initialise(model: nn.Module, init: str) -> None:
    """`default` keeps PyTorch's; `normal` is the textbook's, weights of std 0.01 and no bias."""
    for layer in model.modules():
        if init == "normal" and isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.normal_(layer.weight, std=0.01)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
