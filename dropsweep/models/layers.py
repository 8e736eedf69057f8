"""Linear layers that run on our kernels on the CPU and on plain torch operations anywhere else."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dropsweep.kernels import dense
from dropsweep.models.dropout import Dropout


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, relu: bool) -> Tensor:
        outputs = torch.from_numpy(dense.forward(inputs.numpy(), weight.numpy(), bias.numpy(), relu))
        # Without ReLU the outputs are not needed again, and a user's next layer may overwrite them.
        ctx.save_for_backward(inputs, weight, outputs if relu else None)
        ctx.relu = relu
        return outputs

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight, outputs), upstream = ctx.saved_tensors, upstream.contiguous()
        if torch.is_grad_enabled():  # this gradient is to be differentiated in turn
            delta = upstream * (outputs != 0) if ctx.relu else upstream
            return delta @ weight, delta.T @ inputs, delta.sum(0), None
        arrays = [tensor.numpy() for tensor in (upstream, inputs, weight, outputs if ctx.relu else upstream)]
        for_inputs = ctx.needs_input_grad[0]
        below, weight, bias = map(torch.from_numpy, dense.backward(*arrays, ctx.relu, for_inputs))
        return below if for_inputs else None, weight, bias, None


def is_plain(*tensors: Tensor) -> bool:
    """Whether these are ordinary CPU floats, with none of torch's compilers or transforms looking on."""
    # Torch has no public test for a transform, and refuses `_Kernel` under one even on tensors that it has not wrapped.
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu") or torch._C._are_functorch_transforms_active():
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
    return is_plain(inputs, weight, bias) and weight.shape == bias.shape + inputs.shape[-1:] and inputs.numel() > 0


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight
        bias = weight.new_zeros(len(weight)) if self.bias is None else self.bias
        if not _suits_kernel(input, weight, bias):
            return super().forward(input)
        rows = input if input.ndim == 2 else input.reshape(-1, input.shape[-1])
        outputs = _Kernel.apply(rows.contiguous(), weight.contiguous(), bias, False)
        return outputs if input.ndim == 2 else outputs.view(*input.shape[:-1], -1)


class HiddenLayer(nn.Linear):
    """Linear, ReLU, dropout."""

    def __init__(self, inputs: int, outputs: int, p: float, noise: str) -> None:
        super().__init__(inputs, outputs)
        self.dropout = Dropout(p, noise)

    def forward(self, inputs: Tensor) -> Tensor:
        dropout, weight, bias = self.dropout, self.weight, self.bias
        if inputs.ndim != 2 or not _suits_kernel(inputs, weight, bias):
            return dropout(F.relu(F.linear(inputs, weight, bias)))
        return dropout(_Kernel.apply(inputs.contiguous(), weight.contiguous(), bias, True))


def initialise(model: nn.Module, init: str) -> None:
    """`default` keeps PyTorch's; `normal` is the textbook's, weights of std 0.01 and no bias."""
    for layer in model.modules():
        if init == "normal" and isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.normal_(layer.weight, std=0.01)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
