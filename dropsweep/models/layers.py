"""Linear layers that run on our kernels on the CPU, and on torch's operations anywhere else."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dropsweep.kernels.product import product
from dropsweep.models.dropout import Dropout

_NO_BIAS = np.empty(0, np.float32)
_TEXTBOOK_DEVIATION = 0.01


class _Kernel(torch.autograd.Function):
    """inputs @ weight.T + bias and its gradients, on our own matrix product."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        outputs = product(
            left=inputs.numpy(),
            flip_left=False,
            right=weight.numpy(),
            flip_right=True,
            bias=bias.numpy(),
        )
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        """The gradients of the inputs, the weight and the bias."""
        inputs, weight = ctx.saved_tensors
        bias_gradient = upstream.sum(0)
        if torch.is_grad_enabled():  # these gradients are to be differentiated in turn
            return upstream @ weight, upstream.T @ inputs, bias_gradient
        slopes = upstream.contiguous().numpy()
        needs_input_gradient, _, _ = ctx.needs_input_grad
        input_gradient = None
        if needs_input_gradient:
            input_gradient = _gradient(slopes, weight, transpose_slopes=False)
        weight_gradient = _gradient(slopes, inputs, transpose_slopes=True)
        return input_gradient, weight_gradient, bias_gradient


def _gradient(slopes: np.ndarray, operand: Tensor, *, transpose_slopes: bool) -> Tensor:
    """slopes @ operand, or slopes.T @ operand."""
    gradient = product(
        left=slopes,
        flip_left=transpose_slopes,
        right=operand.numpy(),
        flip_right=False,
        bias=_NO_BIAS,
    )
    return torch.from_numpy(gradient)


def is_plain(*tensors: Tensor) -> bool:
    """Whether these are ordinary CPU floats, with no compiler or transform of torch's at work."""
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"):
        return False
    # Torch has no public test for a transform such as vmap. It refuses `_Kernel` under one, even on
    # tensors that it has not wrapped.
    if torch._C._are_functorch_transforms_active():
        return False
    for tensor in tensors:
        if type(tensor) not in (Tensor, nn.Parameter):
            return False
        if not tensor.is_cpu or tensor.dtype != torch.float32:
            return False
        if tensor.layout != torch.strided or tensor.is_nested:
            return False
    return True


def _suits_kernel(inputs: Tensor, weight: Tensor, bias: Tensor) -> bool:
    if not is_plain(inputs, weight, bias):
        return False
    # The kernels check no bounds, so shapes that do not fit are left for torch to explain.
    if weight.shape != bias.shape + inputs.shape[-1:]:
        return False
    return 0 not in inputs.shape and len(weight) > 0


class Linear(nn.Linear):
    """`nn.Linear`, on our own matrix product wherever that applies."""

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        bias = weight.new_zeros(len(weight)) if self.bias is None else self.bias
        if not _suits_kernel(input, weight, bias):
            return super().forward(input)
        if input.ndim == 2:
            return _Kernel.apply(input.contiguous(), weight.contiguous(), bias.contiguous())
        *leading_shape, width = input.shape
        rows = input.reshape(-1, width)
        outputs = _Kernel.apply(rows.contiguous(), weight.contiguous(), bias.contiguous())
        return outputs.view(*leading_shape, -1)


class HiddenLayer(Linear):
    """Linear, ReLU, dropout."""

    def __init__(self, inputs: int, outputs: int, p: float, noise: str) -> None:
        super().__init__(inputs, outputs)
        self.dropout = Dropout(p, noise)

    def forward(self, input: Tensor) -> Tensor:
        return self.dropout(F.relu(super().forward(input)))


def initialise(model: nn.Module, init: str) -> None:
    """`default` keeps PyTorch's weights. `normal` is the textbook's: small weights and no bias."""
    if init != "normal":
        return
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.normal_(layer.weight, std=_TEXTBOOK_DEVIATION)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
