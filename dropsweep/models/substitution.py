"""Putting a user's own model on our kernels, without a change to its code or its weights."""

import torch
from torch import Tensor, nn

from dropsweep.models.dropout import dropout_layer
from dropsweep.models.layers import Linear, is_plain


class QuickDropout(nn.Dropout):
    """`nn.Dropout`, on our own masks wherever they apply."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training and not self.inplace and is_plain(input):
            return dropout_layer(input, self.p)
        return super().forward(input)


def is_x86() -> bool:
    """With AVX2 at least."""
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def substitute_layers(model: nn.Module) -> None:
    """Turn the model's `nn.Dropout` and `nn.Linear` layers into ours.

    Subclasses are left alone, as they may have a forward pass of their own.
    """
    substitutes: dict[type, type] = {nn.Dropout: QuickDropout}
    # Elsewhere, such as on Apple's chips, torch has matrix hardware that our kernels do not use.
    if is_x86():
        substitutes[nn.Linear] = Linear
    for module in model.modules():
        if type(module) in substitutes:
            # The module stays the same object, so that hooks and shared references hold.
            module.__class__ = substitutes[type(module)]
