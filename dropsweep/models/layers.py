"""Linear layers that run on our kernels on the CPU and on plain torch operations anywhere else."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dropsweep.kernels import dense
from dropsweep.models.dropout import Dropout, draw_bits, threshold_and_scale

_NO_BITS = np.empty((0, 0), np.int16)


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, relu: bool, p: float) -> Tensor:
        threshold, scale = threshold_and_scale(p)
        bits = draw_bits((len(inputs), len(bias)), inputs.device).numpy() if p else _NO_BITS
        outputs = torch.from_numpy(
            dense.forward(inputs.numpy(), weight.numpy(), bias.numpy(), relu, bits, threshold, scale)
        )
        ctx.save_for_backward(inputs, weight, outputs)
        ctx.relu, ctx.scale = relu, scale
        return outputs

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        arrays = [tensor.numpy() for tensor in (upstream.contiguous(), *ctx.saved_tensors)]
        for_inputs = ctx.needs_input_grad[0]
        below, weight, bias = map(torch.from_numpy, dense.backward(*arrays, ctx.relu, ctx.scale, for_inputs))
        return below if for_inputs else None, weight, bias, None, None


def _suits_kernel(inputs: Tensor, weight: Tensor) -> bool:
    return inputs.is_cpu and inputs.ndim == 2 and inputs.dtype == weight.dtype == torch.float32


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        if _suits_kernel(inputs, self.weight):
            return _Kernel.apply(inputs.contiguous(), self.weight, self.bias, False, 0.0)
        return super().forward(inputs)


class HiddenLayer(nn.Linear):
    """Linear, ReLU, dropout."""

    def __init__(self, inputs: int, outputs: int, p: float, noise: str) -> None:
        super().__init__(inputs, outputs)
        self.dropout = Dropout(p, noise)

    def forward(self, inputs: Tensor) -> Tensor:
        dropout, weight, bias = self.dropout, self.weight, self.bias
        if not _suits_kernel(inputs, weight):
            return dropout(F.relu(F.linear(inputs, weight, bias)))
        if dropout.noise != "bernoulli":
            return dropout(_Kernel.apply(inputs.contiguous(), weight, bias, True, 0.0))
        return _Kernel.apply(inputs.contiguous(), weight, bias, True, dropout.p if self.training else 0.0)


def initialise(model: nn.Module, init: str) -> None:
    """`default` keeps PyTorch's; `normal` is the textbook's, weights of std 0.01 and no bias."""
    for layer in model.modules():
        if init == "normal" and isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.normal_(layer.weight, std=0.01)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
