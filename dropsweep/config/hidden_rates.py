"""The rates that a model's signature does not show: those in its `**kwargs`, and in its layers.

They are found by building it. A command is planned before its data is read, so the model is built
for made-up data.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from dropsweep.config import usercode
from dropsweep.config.dropout_layers import LAYERS_ENTRY, layer_rates
from dropsweep.config.factory import Factory, Outline, outline_of
from dropsweep.config.parameters import parameters_of
from dropsweep.core.sites import sounds_like_rate
from dropsweep.core.values import is_number
from dropsweep.errors import DropsweepError
from dropsweep.system.redaction import describe_error

_MADE_UP_SHAPES = ((3, 32, 32), (1, 28, 28), (64,), (8, 64), (3, 224, 224))
_MADE_UP_CLASSES = 10
_MARK = 0.375  # a rate that is nobody's default
_DIGITS_OF_A_DEFAULT = 4
_MOST_GUESSES = 3
_SKETCHES_KEPT = 64


@dataclass(frozen=True, eq=False)
class Sketch:
    """What building a model has shown."""

    factory: Factory
    outline: Outline
    layer_rates: dict[str, float]  # by the name of the site
    class_rates: list[str]  # the parameters of the model's class that sound like rates


def rates_of_layers(node: Mapping[str, Any]) -> dict[str, float]:
    """By the name of each site. Empty if the model cannot be built."""
    sketch = _sketch_of(node)
    return dict(sketch.layer_rates) if isinstance(sketch, Sketch) else {}


def rates_of_keywords(node: Mapping[str, Any]) -> dict[str, float]:
    """The rates that a factory hands on to the class that it builds, with their defaults."""
    sketch = _sketch_of(node)
    if not isinstance(sketch, Sketch):
        return {}
    rates = {}
    for name in sketch.class_rates:
        if name in sketch.factory.node or _marked_outline(sketch, name) is None:
            continue
        default = _default_of(sketch, name)
        if default is not None:
            rates[name] = default
    return rates


def default_of_keyword(node: Mapping[str, Any], name: str) -> float:
    """The rate that the model has if `name` is not passed. 0 if passing it changes no layer."""
    sketch = _sketch_of(node)
    if not isinstance(sketch, Sketch) or _marked_outline(sketch, name) is None:
        return 0.0
    default = _default_of(sketch, name)
    if default is None:
        raise DropsweepError(
            f"Cannot tell what {name} is by default in {node['_target_']}. "
            f"Say so with +model.{name}=RATE, and list it in sweep.sites to search it."
        )
    return default


def failure_to_build(node: Mapping[str, Any]) -> str | None:
    sketch = _sketch_of(node)
    return None if isinstance(sketch, Sketch) else sketch


def _sketch_of(node: Mapping[str, Any]) -> Sketch | str:
    """Or else why there is none."""
    arguments = {name: value for name, value in node.items() if name != LAYERS_ENTRY}
    return _sketch(usercode.load(node["_target_"]), json.dumps(arguments, default=str))


@lru_cache(maxsize=_SKETCHES_KEPT)
def _sketch(_loaded: Any, node_as_json: str) -> Sketch | str:
    """`_loaded` is part of the cache's key, as a target's name may come to mean other code."""
    failures = []
    for shape in _MADE_UP_SHAPES:
        factory = Factory(json.loads(node_as_json), shape, _MADE_UP_CLASSES)
        try:
            model = factory.sketch({})
        except DropsweepError as error:
            return str(error)
        except Exception as error:
            failures.append(describe_error(error))
        else:
            return Sketch(factory, outline_of(model), layer_rates(model), _rates_of(type(model)))
    return failures[0]


def _rates_of(model_class: type) -> list[str]:
    """A class that takes `**kwargs` may hand them on to its base."""
    names: list[str] = []
    for kind in model_class.__mro__:
        parameters = parameters_of(kind)
        names += filter(sounds_like_rate, parameters.defaults)
        if not parameters.takes_any:
            break
    return list(dict.fromkeys(names))


@lru_cache(maxsize=_SKETCHES_KEPT)
def _marked_outline(sketch: Sketch, name: str) -> Outline | None:
    """With the keyword at `_MARK`. None if the factory refuses it, or takes no notice."""
    marked = sketch.factory.outline({name: _MARK})
    return None if marked == sketch.outline else marked


@lru_cache(maxsize=_SKETCHES_KEPT)
def _default_of(sketch: Sketch, name: str) -> float | None:
    """The rate that builds the same model as leaving the keyword out. None if none is found."""
    marked = _marked_outline(sketch, name) or {}
    guesses = []
    for place, unmarked_value in sketch.outline.items():
        marked_value = marked.get(place)
        if not (is_number(unmarked_value) and isinstance(marked_value, float)):
            continue
        if marked_value and marked_value != unmarked_value:
            # A layer's rate may be a share of the keyword's, as under stochastic depth.
            guess = _MARK * unmarked_value / marked_value
            guesses.append(round(guess, _DIGITS_OF_A_DEFAULT))

    likeliest = list(dict.fromkeys(reversed(guesses)))[:_MOST_GUESSES]
    for guess in dict.fromkeys([*likeliest, 0.0]):
        if 0 <= guess < 1 and sketch.factory.outline({name: guess}) == sketch.outline:
            return guess
    return None
