"""The dropout layers of a built model, as the keys under `model.nn_dropout`."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dropsweep.core.values import is_number
from dropsweep.errors import DropsweepError

if TYPE_CHECKING:
    from torch import nn

# This entry of a `model` node is not passed to its target. It is applied to what that returns.
LAYERS_ENTRY = "nn_dropout"
LAYERS_KEY = f"model.{LAYERS_ENTRY}"


@dataclass(frozen=True)
class _Layer:
    path: str  # as `named_modules` gives it
    module: "nn.Module"
    attribute: str  # that holds its rate

    @property
    def rate(self) -> float:
        return float(getattr(self.module, self.attribute))


def layer_rates(model: "nn.Module") -> dict[str, float]:
    """By the name of each site."""
    return {name: layers[0].rate for name, layers in _layers_by_site(model).items()}


def set_layer_rates(model: "nn.Module", rates: Mapping[str, float]) -> None:
    if not rates:
        return
    sites = _layers_by_site(model)
    for name, rate in rates.items():
        if name not in sites:
            raise DropsweepError(
                f"{LAYERS_KEY}.{name}: {type(model).__name__} has no such dropout layer. "
                f"It has: {', '.join(sites) or 'none'}."
            )
        for layer in sites[name]:
            setattr(layer.module, layer.attribute, float(rate))


def _layers_by_site(model: "nn.Module") -> dict[str, list[_Layer]]:
    """Layers at the same place in numbered blocks are one site, unless their rates differ."""
    by_place = defaultdict(list)
    for path, module in model.named_modules():
        attribute = _rate_attribute(module)
        if attribute:
            by_place[_without_block_numbers(path)].append(_Layer(path, module, attribute))

    sites = defaultdict(list)
    for place, layers in by_place.items():
        share_a_rate = len({layer.rate for layer in layers}) == 1
        for layer in layers:
            sites[_site_name(place if share_a_rate else layer.path)].append(layer)
    return dict(sites)


def _rate_attribute(module: "nn.Module") -> str | None:
    from torch import nn

    is_stacked_rnn = isinstance(module, nn.RNNBase) and module.num_layers > 1
    if is_stacked_rnn or isinstance(module, nn.MultiheadAttention):
        return "dropout"
    is_dropout = any("Dropout" in kind.__name__ for kind in type(module).__mro__)
    if is_dropout and is_number(getattr(module, "p", None)):
        return "p"
    return None


def _without_block_numbers(path: str) -> str:
    """For "blocks.3.mlp.drop1", this is "blocks.mlp.drop1"."""
    *blocks, layer = path.split(".")
    kinds_of_block = [block.rstrip("0123456789_") for block in blocks]
    return ".".join([*filter(None, kinds_of_block), layer])


def _site_name(path: str) -> str:
    """One part of a key, which is not taken for an index."""
    name = re.sub(r"\W", "_", path, flags=re.ASCII)
    if name[:1].isalpha():
        return name
    return f"layer_{name}"
