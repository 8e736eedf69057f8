"""Recognising the built-in CNN as a stem of convolutions, followed by a chain."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor, nn

from dropsweep.models.chain import Link, are_trainable_in_place, as_chain
from dropsweep.models.cnn import CNN, block_of_layers
from dropsweep.models.dropout import Dropout
from dropsweep.models.hooks import is_altered

_LAYERS_A_BLOCK = 3
# All that decides what the layers of a block compute, besides their weights.
_SETTINGS = (
    "kernel_size",
    "stride",
    "padding",
    "padding_mode",
    "dilation",
    "groups",
    "ceil_mode",
    "return_indices",
)


class MapShape(NamedTuple):
    channels: int
    height: int
    width: int


@dataclass
class Block:
    """A 3 x 3 convolution, 2 x 2 pooling and ReLU."""

    weight: Tensor
    bias: Tensor
    inputs: MapShape

    @property
    def outputs(self) -> MapShape:
        height = math.ceil(self.inputs.height / 2)
        width = math.ceil(self.inputs.width / 2)
        return MapShape(len(self.weight), height, width)


@dataclass
class Stem:
    """Images pass through `noise` at rate `p`, and then through the blocks."""

    p: float
    noise: str
    blocks: list[Block]


def as_stem_and_chain(model: nn.Module, shape: tuple[int, ...]) -> tuple[Stem, list[Link]] | None:
    """None if running the two could differ from calling the model on examples of `shape`."""
    if type(model) is not CNN or len(shape) != 3 or is_altered(model):
        return None
    if type(model.input_dropout) is not Dropout or type(model.blocks) is not nn.Sequential:
        return None
    blocks = _blocks(list(model.blocks), MapShape(*shape))
    if not blocks:
        return None
    # One more ReLU changes nothing, and tells the chain which of its inputs need no gradient.
    rest = nn.Sequential(nn.ReLU(), model.dropout, model.head)
    links = as_chain(rest, (math.prod(blocks[-1].outputs),))
    if links is None:
        return None
    if not are_trainable_in_place([*blocks, *links]):
        return None
    return Stem(model.input_dropout.p, model.input_dropout.noise, blocks), links


def _blocks(layers: list[Any], shape: MapShape) -> list[Block] | None:
    usual = [_kind(layer) for layer in block_of_layers(1, 1, device="meta")]
    blocks = []
    for start in range(0, len(layers), _LAYERS_A_BLOCK):
        its_layers = layers[start : start + _LAYERS_A_BLOCK]
        if [_kind(layer) for layer in its_layers] != usual:
            return None
        convolution = its_layers[0]
        block = Block(convolution.weight, convolution.bias, inputs=shape)
        if block.weight.shape[1:] != (shape.channels, *convolution.kernel_size):
            return None
        if block.bias is None or block.bias.shape != (len(block.weight),):
            return None
        blocks.append(block)
        shape = block.outputs
    return blocks


def _kind(layer: nn.Module) -> list[Any]:
    return [type(layer), *(getattr(layer, name, None) for name in _SETTINGS)]
