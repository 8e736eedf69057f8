"""Calling the class or function of a `model` node, with the facts of the data that it takes.

A signature does not say what its `**kwargs` take. So such a factory is tried: it takes a keyword if
it then builds without an error, and builds another model.
"""

import math
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dropsweep.config import usercode
from dropsweep.config.dropout_layers import LAYERS_ENTRY
from dropsweep.config.parameters import NO_DEFAULT, parameters_of
from dropsweep.errors import DropsweepError

if TYPE_CHECKING:
    from torch import nn

CLASS_COUNTS = ("num_classes", "n_classes")
CHANNEL_COUNTS = ("in_chans", "in_channels")
_IMAGE_SIDES = ("img_size", "image_size")
# With any other default, such a parameter is a width inside the network.
_CHANNELS_OF_IMAGES = (1, 3, None, NO_DEFAULT)
_DIGITS_COMPARED = 6

Shape = tuple[int, ...]
# The sizes of a model's weights and the plain attributes of its modules, each by its path.
Outline = dict[str, Any]

_keyword_facts: dict[tuple[Any, ...], dict[str, int]] = {}


@dataclass(frozen=True)
class Factory:
    """The target of a resolved `model` node, for examples of `shape`."""

    node: dict[str, Any]
    shape: Shape
    n_outputs: int

    @property
    def function(self) -> Any:
        return usercode.load(self.node["_target_"])

    def call(self, keywords: Mapping[str, Any]) -> "nn.Module":
        """With the node's arguments, the facts that its signature names, and these keywords."""
        from torch import nn

        node = {name: value for name, value in self.node.items() if name != LAYERS_ENTRY}
        bound = usercode.instantiate(node, _partial_=True)  # this builds any nested target
        # Hydra has vetted the target. Calling `bound` itself would also vet the result, and refuse
        # a plain nn.Sequential.
        model = bound.func(*bound.args, **{**self._named_facts(), **keywords, **bound.keywords})
        if not isinstance(model, nn.Module):
            raise DropsweepError(
                f"{node['_target_']} gave a {type(model).__name__}, not an nn.Module."
            )
        return model

    def sketch(self, keywords: Mapping[str, Any]) -> "nn.Module":
        """A model to look at. If it can be built so, its weights take no time and no memory."""
        import torch

        # A first import must not make its tensors on the meta device.
        for target in usercode.targets_in(self.node):
            usercode.load(target)
        with warnings.catch_warnings(action="ignore"):
            # Some constructors compute with tensors, and those on this device have no values.
            with suppress(RuntimeError, TypeError), torch.device("meta"):
                return self.call(keywords)
            with torch.device("cpu"):
                return self.call(keywords)

    def outline(self, keywords: Mapping[str, Any]) -> Outline | None:
        """None if the factory refuses these keywords."""
        try:
            return outline_of(self.sketch(keywords))
        except Exception:
            return None

    def keyword_facts(self) -> dict[str, int]:
        """The facts that it takes through `**kwargs`, and that the node does not give."""
        if not parameters_of(self.function).takes_any:
            return {}
        # Each trial has other rates, and those do not change the answer.
        others = {name: value for name, value in self.node.items() if not _may_be_rates(value)}
        key = (self.function, repr(others), self.shape, self.n_outputs)
        if key not in _keyword_facts:
            _keyword_facts[key] = self._tried_facts()
        return _keyword_facts[key]

    def _named_facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"in_features": math.prod(self.shape), "input_shape": self.shape}
        facts |= dict.fromkeys(CLASS_COUNTS, self.n_outputs)
        defaults = parameters_of(self.function).defaults
        for name, default in defaults.items():
            if self._is_for_images and counts_image_channels(name, default):
                facts[name] = self.shape[0]
        return {name: value for name, value in facts.items() if name in defaults}

    @property
    def _is_for_images(self) -> bool:
        return len(self.shape) == 3

    def _tried_facts(self) -> dict[str, int]:
        offered = {CLASS_COUNTS: self.n_outputs}
        if self._is_for_images:
            n_channels, height, width = self.shape
            offered[CHANNEL_COUNTS] = n_channels
            if height == width:
                offered[_IMAGE_SIDES] = height

        settled = {*self.node, *parameters_of(self.function).defaults}
        taken: dict[str, int] = {}
        so_far = self.outline(taken)
        for spellings, value in offered.items():
            if settled.intersection(spellings):
                continue
            for name in spellings:
                with_fact = self.outline(taken | {name: value})
                if with_fact is not None and with_fact != so_far:
                    taken[name] = value
                    so_far = with_fact
                    break
        return taken


def counts_image_channels(name: str, default: Any) -> bool:
    """Whether a parameter with this default asks for the channels of the data's images."""
    return name in CHANNEL_COUNTS and default in _CHANNELS_OF_IMAGES


def outline_of(model: "nn.Module") -> Outline:
    from torch import nn

    outline: Outline = {}
    for path, module in model.named_modules():
        outline[path] = type(module).__name__
        for name, value in vars(module).items():
            if isinstance(value, float):
                outline[f"{path}:{name}"] = round(value, _DIGITS_COMPARED)
            elif _is_size(value):
                outline[f"{path}:{name}"] = value
    for path, weight in model.named_parameters():
        if not nn.parameter.is_lazy(weight):
            outline[path] = tuple(weight.shape)
    return outline


def _is_size(value: Any) -> bool:
    parts = value if isinstance(value, tuple) else (value,)
    return all(isinstance(part, int) for part in parts)


def _may_be_rates(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_may_be_rates, value.values()))
    return isinstance(value, float) and 0 <= value <= 1
